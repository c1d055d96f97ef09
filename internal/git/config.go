package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/sys"
)

const (
	maxIncludeDepth = 10 // as in git
	maxConfigFiles  = 1000
)

// loader reads configuration files and what they include. It passes over a
// file that it cannot read; git will complain about that one itself.
type loader struct {
	repo         *Repo // may be nil
	home         string
	everyInclude bool // take every includeIf as true
	wary         bool // take as missed whatever git might read in another way
	settings     config
	tried        []string // every file, also those that are missing
	missed       string   // a file that git may read, and the loader could not
	bytes        int
}

func (l *loader) load(path string, depth int) {
	if depth > maxIncludeDepth {
		return
	}
	if len(l.tried) >= maxConfigFiles || l.wary && differsByProcess(path) {
		l.missed = path
		return
	}
	l.tried = append(l.tried, path)
	data, err := readFile(path, int64(maxConfig-l.bytes))
	if err != nil {
		if !absent(err) && !os.IsPermission(err) && path != os.DevNull {
			l.missed = path
		}
		return
	}
	l.bytes += len(data)
	settings, err := parseConfig(data)
	if l.wary && (err != nil || slices.Contains(data, 0)) { // git ends a name at a NUL
		l.missed = path
	}
	for _, s := range settings {
		l.settings = append(l.settings, s)
		if s.includes() && (!s.hasSub || l.everyInclude || l.holds(s.sub, path)) {
			if l.uncertain(s.value) {
				l.missed = s.value
			}
			l.load(includePath(path, s.value, l.home), depth+1)
		}
	}
}

// uncertain reports whether git may take an include's path for another. It knows other users'
// homes and where it is installed, and some versions make a space of each blank.
func (l *loader) uncertain(path string) bool {
	name := expandHome(path, l.home)
	return strings.HasPrefix(name, "~") && l.home != "" || strings.HasPrefix(name, "%(prefix)/") ||
		strings.HasPrefix(name, optional) || strings.ContainsAny(path, "\t\r")
}

func (s setting) includes() bool {
	return s.is("include", "path") || s.section == "includeif" && s.hasSub && s.key == "path"
}

func includePath(from, path, home string) string {
	if path = expandHome(path, home); filepath.IsAbs(path) {
		return path
	}
	dir, _ := filepath.Split(from)
	return dir + path
}

// pathValue reads a setting of git's type "pathname".
func pathValue(value, home string) string {
	return expandHome(strings.TrimPrefix(value, optional), home)
}

// optional marks a path that counts only if it exists.
const optional = ":(optional)"

func expandHome(path, home string) string {
	if home != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		return strings.TrimSuffix(home, "/") + path[1:]
	}
	return path
}

// holds evaluates the condition of an includeIf in the file from.
func (l *loader) holds(condition, from string) bool {
	if l.repo == nil {
		return false
	}
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") && kind != "hasconfig" {
		pattern += "**"
	}
	switch kind {
	case "gitdir", "gitdir/i", "worktree", "worktree/i":
		if rest, ok := strings.CutPrefix(pattern, "./"); ok {
			from, _ = sys.Resolve(from)
			pattern = filepath.Dir(from) + "/" + rest
		} else if strings.HasPrefix(pattern, "~/") {
			home, _ := sys.Resolve(l.home)
			pattern = expandHome(pattern, home)
		} else if !filepath.IsAbs(pattern) {
			pattern = "**/" + pattern
		}
		dir := l.repo.Dir
		if strings.HasPrefix(kind, "worktree") {
			dir = l.repo.Top
		}
		return dir != "" && compileGlob(pattern, strings.HasSuffix(kind, "/i")).match(dir)
	case "onbranch":
		// Not Repo.Head, which may run git and so come back here.
		head, _ := readLine(l.repo.Dir + "/HEAD")
		branch, ok := strings.CutPrefix(head, "ref: refs/heads/")
		return ok && compileGlob(pattern, false).match(branch)
	case "hasconfig":
		pattern, ok := strings.CutPrefix(pattern, "remote.*.url:")
		url := compileGlob(pattern, false)
		return ok && slices.ContainsFunc(l.repo.ownConfig(), func(s setting) bool {
			return s.section == "remote" && s.key == "url" && url.match(s.value)
		})
	}
	return false
}

func (l *loader) loadUser(getenv func(string) string) {
	if !(setting{value: getenv("GIT_CONFIG_NOSYSTEM")}).enabled() {
		l.load(cmp.Or(getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"), 0)
	}
	if global := getenv("GIT_CONFIG_GLOBAL"); global != "" {
		l.load(global, 0)
		return
	}
	l.load(xdgPath("config", l.home, getenv), 0)
	l.load(l.home+"/.gitconfig", 0)
}

func (l *loader) loadRepo() {
	if l.repo != nil {
		l.load(l.repo.Common+"/config", 0)
		if l.wary || l.settings.enabled("extensions", "worktreeconfig") {
			l.load(l.repo.Dir+"/config.worktree", 0)
		}
	}
}

func xdgPath(name, home string, getenv func(string) string) string {
	return cmp.Or(getenv("XDG_CONFIG_HOME"), home+"/.config") + "/git/" + name
}

// userConfig reads the system and global files, which the repository cannot write.
func userConfig(r *Repo, home string, getenv func(string) string) config {
	l := loader{repo: r, home: home}
	l.loadUser(getenv)
	return l.settings
}

// ownConfig reads the repository's files without includes, as git does for the
// settings that describe its layout.
func (r *Repo) ownConfig() config {
	data, _ := readFile(r.Common+"/config", maxConfig)
	own, _ := parseConfig(data)
	if own.enabled("extensions", "worktreeconfig") {
		data, _ = readFile(r.Dir+"/config.worktree", maxConfig)
		more, _ := parseConfig(data)
		own = append(own, more...)
	}
	return own
}

// ObjectFormat returns "sha1" or "sha256".
func (r *Repo) ObjectFormat() string {
	if format, _ := r.ownConfig().get("extensions", "objectformat"); format == "sha256" {
		return format
	}
	return "sha1"
}

// UsesReftable reports whether refs are kept in a reftable rather than in files.
func (r *Repo) UsesReftable() bool {
	format, _ := r.ownConfig().get("extensions", "refstorage")
	return format == "reftable"
}

// excludesFile returns the path of the global ignore file.
func (c config) excludesFile(home string, getenv func(string) string) string {
	for _, s := range slices.Backward(c) {
		if !s.is("core", "excludesfile") {
			continue
		}
		path := pathValue(s.value, home)
		if !strings.HasPrefix(s.value, optional) || !filepath.IsAbs(path) {
			return path
		}
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return xdgPath("ignore", home, getenv)
}
