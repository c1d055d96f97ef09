package view

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// manager is a tool that keeps whole toolchains in one directory.
type manager struct{ variable, usual string }

var (
	// managers are shown whole once PATH leads into them.
	managers = [...]manager{
		{"NVM_DIR", ".nvm"}, {"FNM_DIR", ".local/share/fnm"}, {"VOLTA_HOME", ".volta"}, {"NODENV_ROOT", ".nodenv"},
		{"PYENV_ROOT", ".pyenv"}, {"RBENV_ROOT", ".rbenv"}, {"GOENV_ROOT", ".goenv"}, {"JENV_ROOT", ".jenv"},
		{"ASDF_DATA_DIR", ".asdf"}, {"MISE_DATA_DIR", ".local/share/mise"}, {"SDKMAN_DIR", ".sdkman"},
		{"FNM_DIR", "Library/Application Support/fnm"},
		{"rvm_path", ".rvm"}, {"OPAMROOT", ".opam"}, {"", ".ghcup"}, {"HOMEBREW_PREFIX", "/home/linuxbrew/.linuxbrew"},
	}
	// companions are what a program on PATH needs from elsewhere.
	companions = [...]struct {
		program string
		manager
	}{
		{"rustup", manager{"RUSTUP_HOME", ".rustup"}},
		{"asdf", manager{"", ".tool-versions"}},
		{"mise", manager{"", ".tool-versions"}},
		{"mise", manager{"MISE_DATA_DIR", ".local/share/mise"}},
		{"uv", uvPythons},
	}
	uvPythons = manager{"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"}
	// installMarks show that the directory above a bin is one tool's install:
	// a virtual environment, conda, Go, a JDK, Maven.
	installMarks = [...]string{"pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg", "bin/m2.conf"}
	// besideBin is what the programs in any other bin may need.
	besideBin = [...]string{"lib", "lib64", "libexec", "include", "share"}
	// credentialFiles are masked at the top of every toolchain.
	credentialFiles = [...]string{
		".git", ".env", ".netrc", ".npmrc", "etc/npmrc", "pip.conf", ".pypirc", ".condarc", "condarc",
		"credentials", "credentials.toml", "credentials.json", "auth.json",
	}
	// condaSettings are at the top of conda's tree and of each environment.
	condaSettings = [...]string{".condarc", "condarc", "condarc.d", ".mambarc", "etc/npmrc", "pip.conf"}
	// versionSettings are where the installs in other managers' trees keep registry logins.
	versionSettings = [...]struct{ installs, files string }{
		{"versions/*", "etc/npmrc pip.conf"},             // nodenv, pyenv
		{"node-versions/*", "installation/etc/npmrc"},    // fnm
		{"tools/image/node/*", "etc/npmrc"},              // Volta
		{"installs/node*/*", "etc/npmrc .npm/etc/npmrc"}, // asdf, mise
		{"installs/python/*", "pip.conf"},
		{"installs/rust/*", "credentials credentials.toml"}, // asdf makes it CARGO_HOME
	}
)

// maxLinkDepth is how far one program's link may lead on to another's.
const maxLinkDepth = 3

// toolchains shows what PATH leads to, read-only, and returns the box's PATH:
// the host's entries that exist in the box.
func (b *builder) toolchains() string {
	var dirs []string
	for _, dir := range filepath.SplitList(b.Host.Getenv("PATH")) {
		if dir != "" && !slices.Contains(dirs, dir) && b.pathEntry(dir) {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) == 0 {
		dirs = slices.DeleteFunc([]string{"/usr/local/bin", "/usr/bin", "/bin"}, func(dir string) bool { return !exists(dir) })
	}
	onPath := func(program string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return exists(filepath.Join(dir, program)) })
	}
	for _, c := range companions {
		if path := b.located(c.variable, c.usual); exists(path) && onPath(c.program) {
			b.showTool(path)
		}
	}
	b.miseTools(onPath)
	cargo := b.located("CARGO_HOME", ".cargo")
	b.secrets = append(b.secrets, cargo+"/credentials", cargo+"/credentials.toml")
	return strings.Join(append([]string{BinDir}, dirs...), ":")
}

// pathEntry shows one directory of PATH, and reports whether the box has it.
func (b *builder) pathEntry(dir string) bool {
	if !filepath.IsAbs(dir) {
		t, ok := b.follow(filepath.Join(b.Dir, dir))
		return ok && b.visible(t.real)
	}
	if onWindowsDrive(dir) {
		return false
	}
	t, ok := b.follow(dir)
	if !ok || !t.isDir || b.isHidden(t.real) {
		return false
	}
	// Whoever can write to a directory chooses where its links lead, and a
	// box can write to the project.
	if !b.boxWrites(t) {
		b.programs(t.real, 0)
	}
	if !b.visible(t.real) {
		return false
	}
	b.retrace("toolchain", t)
	return true
}

// onWindowsDrive recognises what WSL appends to PATH. Looking there is slow,
// and those programs could not start in a box.
func onWindowsDrive(dir string) bool {
	return len(dir) > 7 && strings.HasPrefix(dir, "/mnt/") && dir[6] == '/' && exists("/proc/sys/fs/binfmt_misc/WSLInterop")
}

// boxWrites reports whether any step of a trail is in the project or another
// place of the host that a box may write to.
func (b *builder) boxWrites(t trail) bool {
	writable := func(path string) bool {
		top := b.holder(path)
		return Within(path, b.Project) || top.shows != "" && top.Writable
	}
	for _, link := range t.links {
		if writable(link.Target) {
			return true
		}
	}
	return writable(t.real)
}

// programs shows a directory of programs, what they need beside it, and what
// its links lead to.
func (b *builder) programs(dir string, depth int) {
	// The system's own thousands of links stay within the system.
	if b.visited[dir] || dir == "/usr/bin" || dir == "/usr/sbin" || dir == "/bin" || dir == "/sbin" || Within(dir, "/nix/store") {
		return
	}
	b.visited[dir] = true
	for _, path := range b.installOf(dir) {
		b.showTool(path)
	}
	if !b.visible(dir) || depth >= maxLinkDepth {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type() == os.ModeSymlink {
			b.linkedProgram(filepath.Join(dir, e.Name()), depth)
		}
	}
}

func (b *builder) linkedProgram(link string, depth int) {
	if to, _ := os.Readlink(link); !strings.Contains(to, "/") {
		return // another name for its neighbour
	}
	t, ok := b.follow(link)
	if !ok || t.isDir || b.boxWrites(t) {
		return
	}
	if !b.visible(t.real) {
		dir := filepath.Dir(t.real)
		if b.managedRoot(dir) != "" || filepath.Base(dir) == "bin" {
			b.programs(dir, depth+1)
		} else if info, err := os.Stat(t.real); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			b.showTool(t.real)
		}
	}
	if b.visible(t.real) {
		b.retrace("toolchain", t)
	}
}

// managedRoot returns the tree of packages that dir is part of, or "".
func (b *builder) managedRoot(dir string) string {
	for _, m := range managers {
		if root := b.located(m.variable, m.usual); Within(dir, root) {
			return root
		}
	}
	if above, _, found := strings.Cut(dir+"/", "/node_modules/"); found {
		return above + "/node_modules"
	}
	return ""
}

// installOf returns what must be in view for the programs in dir to work. It
// errs on the side of less: the directory above may be somebody's project.
func (b *builder) installOf(dir string) []string {
	if b.visible(dir) {
		return nil
	}
	if root := b.managedRoot(dir); root != "" {
		return []string{root, dir}
	}
	prefix := filepath.Dir(dir)
	switch name := filepath.Base(dir); {
	case name != "bin" && name != "sbin" && name != "condabin", prefix == b.Host.Home, exists(prefix + "/.git"):
		return []string{dir}
	case prefix == b.inHome(".local"):
		return []string{dir, prefix + "/lib"} // share has every application's private data
	case slices.ContainsFunc(installMarks[:], func(mark string) bool { return exists(prefix + "/" + mark) }):
		return []string{prefix, dir}
	}
	paths := []string{dir}
	for _, name := range besideBin {
		paths = append(paths, prefix+"/"+name)
	}
	return paths
}

// showTool shows a file or directory read-only, without its credential files,
// unless it would bring the user's own places with it.
func (b *builder) showTool(path string) {
	t, ok := b.follow(path)
	if !ok || b.boxWrites(t) || b.tooWide(t.real) {
		return
	}
	if !b.visible(t.real) {
		b.entries = slices.DeleteFunc(b.entries, func(e Entry) bool { return e.Why == "toolchain" && Within(e.Target, t.real) })
		b.bind("toolchain", t.real, false)
		if t.isDir {
			b.maskCredentials(t.real)
		}
	}
	b.retrace("toolchain", t)
}

func (b *builder) maskCredentials(root string) {
	// A manager has each version's own settings a few levels down. These are nvm's.
	tops, _ := filepath.Glob(literalGlob(root) + "/versions/node/*")
	for _, top := range append(tops, root) {
		b.maskThose(top, credentialFiles[:])
	}
	for _, s := range versionSettings {
		if first, _, _ := strings.Cut(s.installs, "/"); !b.at(root + "/" + first).found {
			continue
		}
		installs, _ := filepath.Glob(literalGlob(root) + "/" + s.installs)
		for _, install := range installs {
			b.maskReal(install, strings.Fields(s.files))
			b.maskConda(install) // which pyenv, asdf and mise install as a Python
		}
	}
	b.maskConda(root)
	if exists(root + "/shims") {
		b.maskThose(root, []string{"vars"}) // variables for every program, in rbenv, nodenv and their kin
	}
	if exists(root + "/Cellar") {
		b.maskThose(root, homebrewsOwn[:])
	}
}

// maskConda masks the settings of a conda and its environments, if dir is one.
func (b *builder) maskConda(dir string) {
	if !exists(dir+"/conda-meta") && !exists(dir+"/envs") {
		return
	}
	envs, _ := filepath.Glob(literalGlob(dir) + "/envs/*")
	for _, env := range append(envs, dir) {
		b.maskReal(env, condaSettings[:])
	}
}

// maskReal masks what the names in dir lead to, since a version may be a link to another.
func (b *builder) maskReal(dir string, names []string) {
	for _, name := range names {
		if t, ok := b.follow(dir + "/" + name); ok {
			b.secrets = append(b.secrets, t.real)
		}
	}
}

// maskThose masks those of the names that exist in dir.
func (b *builder) maskThose(dir string, names []string) {
	for _, name := range names {
		if exists(dir + "/" + name) {
			b.secrets = append(b.secrets, dir+"/"+name)
		}
	}
}

func (b *builder) tooWide(path string) bool {
	for _, kept := range []string{
		b.Host.Home, b.Project, b.Host.State, b.Host.Config, b.inHome(".config"), b.inHome(".local/share"), b.inHome(".cache"),
		b.inHome(".ssh"), "/tmp", "/var/tmp", "/var/lib", "/run/user",
	} {
		if Within(kept, path) {
			return true
		}
	}
	return kernelPath(path) || onMac && b.holdsMacData(path) || Within(path, b.Host.State) || Within(path, b.Host.Config)
}
