package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
)

const ownLicence = `cordon
Copyright 2026 the cordon authors. It is under the Apache License, Version 2.0,
which is in LICENSE, and on Debian in /usr/share/common-licenses/Apache-2.0.

The programs also contain what follows, each under its own terms.
`

// licences returns the terms of cordon, of Go and of each module that is linked.
func (s *source) licences(modules []*debug.Module) ([]byte, error) {
	var paths []string
	for _, m := range modules {
		paths = append(paths, m.Path)
	}
	slices.Sort(paths)
	listed, err := s.run(append([]string{"go", "list", "-m", "-f", "{{.Path}} {{.Version}}\t{{.Dir}}"}, slices.Compact(paths)...)...)
	if err != nil {
		return nil, err
	}
	goRoot, err := s.run("go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	text := []byte(ownLicence)
	for line := range strings.SplitSeq("Go and its standard library\t"+goRoot+"\n"+listed, "\n") {
		name, dir, _ := strings.Cut(line, "\t")
		terms, err := termsIn(name, dir)
		if err != nil {
			return nil, err
		}
		text = append(text, terms...)
	}
	return text, nil
}

var (
	licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying)`)
	noticeName  = regexp.MustCompile(`(?i)^(notice|patents)`)
)

func termsIn(name, dir string) ([]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var text []byte
	licensed := false
	for _, entry := range entries {
		isLicence := licenceName.MatchString(entry.Name())
		if entry.IsDir() || !isLicence && !noticeName.MatchString(entry.Name()) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "\n==== %s: %s\n\n%s", name, entry.Name(), data)
		licensed = licensed || isLicence
	}
	if !licensed {
		return nil, fmt.Errorf("%s is linked, and has no licence file in %s to pass on", name, dir)
	}
	return text, nil
}
