// Command release builds the commit that is checked out into archives, Debian
// packages and their sums. The same commit, tags and Go give the same bytes.
//
//	go run ./tools/release [-out DIR] [-targets linux/amd64,...]
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64"

type target struct{ os, arch string }

func main() {
	out := flag.String("out", "dist", "write the release to `DIR`, which must be empty or new")
	targets := flag.String("targets", allTargets, "build only for these, in a `LIST` with commas")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*out, *targets); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(out, list string) error {
	targets, err := parseTargets(list)
	if err != nil {
		return err
	}
	if entries, err := os.ReadDir(out); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; remove it, or name another directory with -out", out)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	scratch, err := os.MkdirTemp("", "cordon-release-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	s, err := checkOut(".", scratch)
	if err != nil {
		return err
	}
	assets, err := s.assets(targets)
	if err != nil {
		return err
	}
	// Nothing is written until all is built, so a failure leaves no half of a release.
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, f := range append(assets, sums(assets)) {
		path := filepath.Join(out, f.name)
		if err := os.WriteFile(path, f.data, 0o644); err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}

func parseTargets(list string) ([]target, error) {
	var targets []target
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(strings.Split(allTargets, ","), name) {
			return nil, fmt.Errorf("there is no target %q; choose from %s", name, allTargets)
		}
		system, arch, _ := strings.Cut(name, "/")
		if t := (target{system, arch}); !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

// assets returns an archive for each target, and a package for each that is Linux.
func (s *source) assets(targets []target) ([]file, error) {
	shared, err := s.sharedFiles()
	if err != nil {
		return nil, err
	}
	var assets []file
	for _, t := range targets {
		own, version, err := s.targetFiles(t)
		if err != nil {
			return nil, err
		}
		files := slices.Concat(own, shared)
		packed, err := archive(fmt.Sprintf("cordon_%s_%s_%s", version, t.os, t.arch), files, s.time)
		if err != nil {
			return nil, err
		}
		assets = append(assets, packed)
		if t.os == "linux" {
			if packed, err = s.deb(version, t.arch, files); err != nil {
				return nil, err
			}
			assets = append(assets, packed)
		}
	}
	return assets, nil
}

// sums is in the form that `sha256sum -c` reads.
func sums(assets []file) file {
	var list []byte
	for _, f := range sorted(assets) {
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(f.data), f.name)
	}
	return file{name: "SHA256SUMS", data: list}
}
