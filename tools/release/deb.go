package main

import (
	"compress/gzip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/backend/native/apparmor"
)

// deb has nfpm pack files under /usr, as deb/nfpm.yaml describes.
func (s *source) deb(version, arch string, files []file) (file, error) {
	name := fmt.Sprintf("cordon_%s_%s.deb", version, arch)
	fmt.Fprintln(os.Stderr, "packing", name)
	stage := filepath.Join(s.scratch, "deb-"+arch)
	changelog := fmt.Sprintf("cordon (%s) unstable; urgency=medium\n\n  * Built from commit %s.\n\n -- %s  %s\n",
		debianVersion(version), s.commit, maintainer, s.time.Format(time.RFC1123Z))
	for _, f := range append([]file{
		// Its name is not that of the profile which a refusal suggests, so both can be loaded.
		{"share/cordon/apparmor/usr.bin.cordon", []byte(apparmor.Profile("usr.bin.cordon", "/usr/bin/cordon") + "\n")},
		{docDir + "changelog", []byte(changelog)},
		{"share/lintian/overrides/cordon", []byte(lintianOverrides)},
	}, files...) {
		f, err := asDebianHasIt(f)
		if err == nil {
			err = writeFile(filepath.Join(stage, f.name), f)
		}
		if err != nil {
			return file{}, err
		}
	}
	if err := normalise(stage, s.time); err != nil {
		return file{}, err
	}
	nfpm, packed := filepath.Join(s.scratch, "nfpm"), filepath.Join(s.scratch, name)
	if _, err := s.run("go", "build", "-modfile=.ci/nfpm.mod", "-buildvcs=false", "-ldflags=-s", "-o", nfpm, "github.com/goreleaser/nfpm/v2/cmd/nfpm"); err != nil {
		return file{}, err
	}
	env := append(s.env(), "STAGE="+stage, "ARCH="+arch, "VERSION="+debianVersion(version), "MAINTAINER="+maintainer)
	if _, err := output(filepath.Join(s.dir, "tools/release/deb"), env, nfpm, "package", "--packager", "deb", "--target", packed); err != nil {
		return file{}, err
	}
	data, err := os.ReadFile(packed)
	return file{name, data}, err
}

// A package must name a maintainer, and the project has no address for mail.
const maintainer = "The cordon authors <cordon@example.invalid>"

const lintianOverrides = `# The same binary is the first process of a container or a virtual machine.
cordon: statically-linked-binary [usr/bin/cordon]
# A linked module's licence is passed on as it came.
cordon: copyright-file-contains-full-apache-2-license
`

// debianVersion makes dpkg order versions as Go does: a pre-release, or a commit
// on the way to a tag, comes before that tag.
func debianVersion(version string) string {
	return strings.ReplaceAll(strings.Replace(version, "-", "~", 1), "-", ".")
}

func asDebianHasIt(f file) (file, error) {
	switch {
	case f.name == zshFile:
		f.name = "share/zsh/vendor-completions/_cordon"
	case f.name == docDir+"changelog", strings.HasPrefix(f.name, manDir):
		return gzipped(f, gzip.BestCompression)
	}
	return f, nil
}

func writeFile(path string, f file) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, f.data, 0o600)
}

// normalise takes the umask and the clock out of a tree, since nfpm copies modes
// and times from the disk.
func normalise(stage string, date time.Time) error {
	return filepath.WalkDir(stage, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		mode := fs.FileMode(file{name: strings.TrimPrefix(path, stage+"/")}.mode())
		if entry.IsDir() {
			mode = 0o755
		}
		if err := os.Chmod(path, mode); err != nil {
			return err
		}
		return os.Chtimes(path, date, date)
	})
}
