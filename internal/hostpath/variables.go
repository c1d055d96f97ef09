package hostpath

import (
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// kind says how a variable leads to a file, and what becomes of it if that file is exposed.
type kind int

const (
	// places loses the entries that are exposed or relative. An empty one is the working directory.
	places kind = iota
	// libraries is places, but a bare name is looked up in the loader's own directories.
	libraries
	// command is a command line or options, and goes whole.
	command
	// settings chooses an account, a store or a runtime. Without it a program would
	// silently take the user's usual one, so it is made to lead nowhere.
	settings
)

// nowhere is a path that nobody can make.
const nowhere = "/dev/null/not-trusted"

// variables are the well-known ones through which a program loads code, or settings
// that can name a program.
var variables = [...]struct {
	kind       kind
	separators string // of a list
	names      string
	readers    string // the programs that are refused, since they would do something else than was asked
}{
	{places, ":;", "LD_LIBRARY_PATH", ""},
	{libraries, ": ", "LD_PRELOAD LD_AUDIT", ""},
	{places, ":", "DYLD_LIBRARY_PATH DYLD_FALLBACK_LIBRARY_PATH DYLD_FRAMEWORK_PATH DYLD_FALLBACK_FRAMEWORK_PATH DYLD_INSERT_LIBRARIES", ""},
	{places, ":", "GCONV_PATH XDG_CONFIG_DIRS XDG_DATA_DIRS PYTHONPATH PYTHONHOME PERL5LIB PERLLIB RUBYLIB GEM_PATH NODE_PATH CLASSPATH", ""},
	{places, "", "BASH_ENV ZDOTDIR XDG_CONFIG_HOME GIT_EXEC_PATH OPENSSL_CONF OPENSSL_MODULES OPENSSL_ENGINES VIMRUNTIME LESSKEY LESSKEYIN", ""},
	{places, "", "VIRTUAL_ENV CONDA_PREFIX PYTHONUSERBASE PYTHONSTARTUP PYTHONPYCACHEPREFIX GEM_HOME BUNDLE_GEMFILE JAVA_HOME", ""},
	{places, "", "XDG_DATA_HOME", "podman"},
	{command, "", "NODE_OPTIONS RUBYOPT PERL5OPT JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS LUA_PATH LUA_CPATH LUA_INIT EMACSLOADPATH", ""},
	{command, "", "SHELL PAGER EDITOR VISUAL BROWSER LESSOPEN LESSCLOSE VIMINIT EXINIT SSH_ASKPASS SUDO_ASKPASS GIT_ASKPASS GIT_SSH GIT_SSH_COMMAND", ""},
	{settings, "", "GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM", "git"},
	{settings, "", "GNUPGHOME", "gpg gpg2 pass gopass"},
	{settings, "", "PASSWORD_STORE_DIR PASSWORD_STORE_EXTENSIONS_DIR", "pass gopass"},
	{settings, "", "GH_CONFIG_DIR", "gh"},
	{settings, "", "VAULT_CONFIG_PATH", "vault"},
	{settings, ":", "KUBECONFIG", "kubectl"},
	{settings, "", "AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE", "aws"},
	{settings, "", "CLOUDSDK_CONFIG", "gcloud"},
	{settings, "", "AZURE_CONFIG_DIR", "az"},
	{settings, "", "DOCKER_CONFIG", "docker"},
	// docker may be a script that calls Podman.
	{settings, "", "CONTAINERS_CONF CONTAINERS_CONF_OVERRIDE CONTAINERS_STORAGE_CONF CONTAINERS_HELPER_BINARY_DIR PODMAN_CONNECTIONS_CONF", "podman docker"},
}

// Clean returns env for a program, or a line of shell, that is to run on the host:
// with its PATH filtered, and no well-known variable that leads to what is exposed.
// It refuses if the line names a program that depends on such a variable.
func Clean(env []string, line string, exposed func(path string) bool) ([]string, error) {
	clean := make([]string, 0, len(env))
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" { // without one, a shell has its own
			variable = "PATH=" + Filter(value, exposed)
		} else if value != "" {
			safe, err := cleanValue(name, value, line, exposed)
			if err != nil {
				return nil, err
			} else if safe == "" {
				continue
			}
			variable = name + "=" + safe
		}
		clean = append(clean, variable)
	}
	return clean, nil
}

// cleanValue returns "" for a variable that goes.
func cleanValue(name, value, line string, exposed func(string) bool) (string, error) {
	for _, v := range variables {
		if !strings.Contains(v.names, name) || !slices.Contains(strings.Fields(v.names), name) {
			continue
		}
		if v.kind == command {
			if named(value, exposed) != "" {
				return "", nil
			}
			return value, nil
		}
		var safe []string
		for _, entry := range strings.FieldsFunc(value, func(c rune) bool { return strings.ContainsRune(v.separators, c) }) {
			if v.kind == settings { // the program starts in another directory
				entry = fromHere(entry)
			}
			switch {
			case filepath.IsAbs(entry) && !exposed(entry), v.kind == libraries && !strings.Contains(entry, "/"):
				safe = append(safe, entry)
			case slices.ContainsFunc(words(line), func(word string) bool { return slices.Contains(strings.Fields(v.readers), filepath.Base(word)) }):
				return "", untrusted(name, entry)
			case v.kind == settings:
				return nowhere, nil
			}
		}
		return strings.Join(safe, ":"), nil
	}
	return value, nil
}

func untrusted(variable, path string) error {
	return fault.New("%s names %s, which lies in the project or where a box may write, and that is not trusted", variable, text.Shell(path)).
		Hint("keep it elsewhere, or leave the variable out: env -u %s cordon ...", variable)
}
