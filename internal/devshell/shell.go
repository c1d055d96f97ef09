package devshell

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

// MaxOutput bounds what Nix prints of a shell.
const MaxOutput = 8 << 20

// Shell is what a dev shell adds to a box.
type Shell struct {
	Version int `json:"version"`
	// Key identifies all that it was made from.
	Key  string            `json:"key"`
	Path []string          `json:"path"`
	Env  map[string]string `json:"env"`
}

// StoreDir returns where the user's Nix keeps its packages.
func StoreDir(getenv func(string) string) string {
	return cmp.Or(getenv("NIX_STORE_DIR"), "/nix/store")
}

// Passes reports whether Nix gets a variable of the user's. It does not get them
// all, since a derivation may ask for any by name, and send it away.
func Passes(name string) bool {
	switch strings.ToUpper(name) {
	case "HOME", "USER", "LOGNAME", "LANG", "TMPDIR", "SSL_CERT_FILE", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY":
		return true
	}
	return strings.HasPrefix(name, "NIX_") || strings.HasPrefix(name, "XDG_")
}

// Obeyed lists where Nix takes settings, cached sources and build files from. A
// relative path is left out, since it would lie in the trusted copy.
func Obeyed(getenv func(string) string) []string {
	home := getenv("HOME")
	own := func(kind, usual string) string {
		return cmp.Or(getenv("NIX_"+kind+"_HOME"), cmp.Or(getenv("XDG_"+kind+"_HOME"), home+usual)+"/nix")
	}
	paths := append(filepath.SplitList(getenv("NIX_USER_CONF_FILES")),
		own("CACHE", "/.cache"), own("DATA", "/.local/share"), StoreDir(getenv), getenv("NIX_STATE_DIR"), getenv("TMPDIR"))
	configs := []string{cmp.Or(getenv("NIX_CONF_DIR"), "/etc/nix"), own("CONFIG", "/.config")}
	for _, dir := range filepath.SplitList(getenv("XDG_CONFIG_DIRS")) {
		configs = append(configs, dir+"/nix")
	}
	for _, dir := range configs {
		paths = append(paths, dir+"/nix.conf", dir+"/registry.json")
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// Argv is the command that builds the shell, in the directory of its copy. The
// flake can neither change Nix's settings nor choose inputs that its lock lacks.
func (s Store) Argv(t *Trust) []string {
	return []string{
		"nix", "--extra-experimental-features", "nix-command flakes", "print-dev-env", "--json", "--profile", s.file("profile"),
		"--no-update-lock-file", "--option", "pure-eval", "true", "--option", "accept-flake-config", "false",
		"--option", "sandbox", "true", "--option", "sandbox-fallback", "false", "path:.#" + t.Name,
	}
}

func (t *Trust) key(storeDir string) string {
	return fsx.Sum(fmt.Appendf(nil, "%q %q %q", t.Name, storeDir, t.Files)) // fmt sorts a map
}

// Cached returns the shell if it has been built and Nix still has it, or nil.
func (s Store) Cached(t *Trust, storeDir string) *Shell {
	var shell Shell
	data, _ := os.ReadFile(s.file("shell.json"))
	if _, err := os.Stat(s.file("profile")); err != nil || json.Unmarshal(data, &shell) != nil || shell.Version != version || shell.Key != t.key(storeDir) {
		return nil
	}
	return &shell
}

// Build returns the shell, and has nix run in a directory unless it is cached.
// Those who build at once take turns.
func (s Store) Build(ctx context.Context, t *Trust, project, storeDir string, nix func(dir string) (stdout []byte, err error)) (*Shell, error) {
	folder, err := os.Open(string(s))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if err := awaitTurn(ctx, folder); err != nil {
		return nil, err
	}
	if shell := s.Cached(t, storeDir); shell != nil {
		return shell, nil
	}
	source := s.file("source")
	defer fsx.RemoveAll(source) //nolint:errcheck // the next build tries again
	// Nix moves the profile, and what is cached must not outlast its link.
	if err := errors.Join(fsx.RemoveAll(s.file("shell.json")), fsx.RemoveAll(source), t.copy(project, source)); err != nil {
		return nil, err
	}
	// It is the copy that is checked, so no edit can come in between.
	if err := t.Check(source); err != nil {
		return nil, err
	}
	printed, err := nix(source)
	if err != nil {
		return nil, err
	}
	shell, err := parse(printed)
	if err != nil {
		return nil, err
	}
	shell.Key = t.key(storeDir)
	s.dropGenerations()
	return shell, s.write("shell.json", shell)
}

func awaitTurn(ctx context.Context, folder *os.File) error {
	for {
		if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (t *Trust) copy(project, to string) error {
	top, err := fsx.Open(project)
	if err != nil {
		return err
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	for path := range t.Files {
		if err := copyFile(tree, path, filepath.Join(to, path)); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(tree *fsx.Tree, path, to string) error {
	st, err := tree.Lstat(path)
	if err != nil || st.Kind != fsx.File {
		return err // the check of the copy names it
	}
	content, err := tree.Open(path)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(content.CopyTo(f), f.Chmod(os.FileMode(st.Perm()|0o600)), f.Close())
}

// dropGenerations lets Nix collect all but the newest shell and the one before,
// which a live box may still be using.
func (s Store) dropGenerations() {
	var newest int
	link, _ := os.Readlink(s.file("profile"))
	_, _ = fmt.Sscanf(filepath.Base(link), "profile-%d-link", &newest)
	for n := newest - 2; n > 0; n-- {
		if os.Remove(s.file(fmt.Sprintf("profile-%d-link", n))) != nil {
			return
		}
	}
}

// parse reads the output of print-dev-env. It keeps the exported variables, but
// for those that describe the build in which they were gathered.
func parse(printed []byte) (*Shell, error) {
	var env struct {
		Variables map[string]struct {
			Type  string          `json:"type"`
			Value json.RawMessage `json:"value"`
		} `json:"variables"`
	}
	if len(printed) > MaxOutput {
		return nil, fault.New("the shell's variables and functions take more than %d bytes", MaxOutput)
	}
	if err := json.Unmarshal(printed, &env); err != nil || env.Variables == nil {
		return nil, fault.New("what nix printed is not a shell's environment").Hint("cordon needs Nix 2.4 or later")
	}
	ofBuild := strings.Fields(`BASHOPTS HOME NIX_BUILD_TOP NIX_ENFORCE_PURITY NIX_LOG_FD NIX_REMOTE NIX_SSL_CERT_FILE OLDPWD PPID PWD
		SHELL SHELLOPTS SHLVL SSL_CERT_FILE TEMP TEMPDIR TERM TMP TMPDIR TZ UID _`)
	shell := &Shell{Version: version, Env: map[string]string{}}
	for name, v := range env.Variables {
		var value string
		if v.Type != "exported" || slices.Contains(ofBuild, name) || json.Unmarshal(v.Value, &value) != nil {
			continue
		}
		const mostBytes = 128 << 10 // the kernel's, for one variable
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") || len(name)+len(value)+2 > mostBytes:
			return nil, fault.New("the shell's variable %.80q is not one that a process can have", name)
		case name == "PATH":
			shell.Path = slices.DeleteFunc(filepath.SplitList(value), func(dir string) bool { return !filepath.IsAbs(dir) || dir == "/path-not-set" })
		default:
			shell.Env[name] = value
		}
	}
	return shell, nil
}
