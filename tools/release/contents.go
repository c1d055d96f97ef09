package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// file is named from a prefix such as /usr, so one list serves an archive and a package.
type file struct {
	name string
	data []byte
}

const (
	docDir  = "share/doc/cordon/"
	manDir  = "share/man/man1/"
	zshFile = "share/zsh/site-functions/_cordon"
)

func (f file) mode() int64 {
	if strings.HasPrefix(f.name, "bin/") {
		return 0o755
	}
	return 0o644
}

func sorted(files []file) []file {
	return slices.SortedFunc(slices.Values(files), func(a, b file) int { return strings.Compare(a.name, b.name) })
}

// targetFiles returns the programs for a target with their licences, and the
// version that they name, without its v.
func (s *source) targetFiles(t target) (files []file, version string, err error) {
	p, err := s.build(t)
	if err != nil {
		return nil, "", err
	}
	files = []file{{"bin/cordon", p.data}}
	modules := p.info.Deps
	if t.os != "linux" {
		// Where package linuxguest looks for it.
		guest, err := s.build(target{"linux", t.arch})
		if err != nil {
			return nil, "", err
		}
		files = append(files, file{"bin/cordon-linux-" + t.arch, guest.data})
		modules = slices.Concat(modules, guest.info.Deps)
	}
	notices, err := s.licences(modules)
	return append(files, file{docDir + "copyright", notices}), strings.TrimPrefix(p.info.Main.Version, "v"), err
}

// sharedFiles returns the manual, the man pages and the completions.
func (s *source) sharedFiles() ([]file, error) {
	host, err := s.build(target{runtime.GOOS, runtime.GOARCH})
	if err != nil {
		return nil, err
	}
	files, err := readFiles(s.dir, docDir, "README.md", "ARCHITECTURE.md", "LICENSE", "docs")
	if err != nil {
		return nil, err
	}
	for shell, name := range map[string]string{
		"bash": "share/bash-completion/completions/cordon",
		"zsh":  zshFile,
		"fish": "share/fish/vendor_completions.d/cordon.fish",
	} {
		script, err := s.run(host.path, "completion", shell)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, []byte(script + "\n")})
	}
	man := filepath.Join(s.scratch, "man")
	if _, err := s.run("go", "run", "./tools/manual", "-man", man); err != nil {
		return nil, err
	}
	pages, err := readFiles(man, manDir, ".")
	return append(files, pages...), err
}

// readFiles reads what lies at or beneath each of some names in dir.
func readFiles(dir, prefix string, names ...string) ([]file, error) {
	var files []file
	tree := os.DirFS(dir)
	for _, name := range names {
		err := fs.WalkDir(tree, name, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(tree, name)
			files = append(files, file{path.Join(prefix, name), data})
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", dir, err)
		}
	}
	return files, nil
}
