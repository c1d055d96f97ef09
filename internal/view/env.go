package view

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/policy"
	"cordon/internal/wire"
)

// ProxyAddress is where the gateway listens inside a box. The port is below
// those that the kernel hands out, and is no well-known server's.
const ProxyAddress = "127.0.0.1:18642"

// ResolverAddress is where the gateway answers for names inside a box.
const ResolverAddress = resolverHost + ":53"

const resolverHost = "127.0.0.53"

// noSameOwner is for tar, which takes it that root may chown.
const noSameOwner = "--no-same-owner"

var (
	// harmless variables say how to talk to the user, or which version of a
	// tool to use.
	harmless = [...]string{
		"TERM", "COLORTERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE",
		"LANG", "LANGUAGE", "TZ", "CI", "EDITOR", "VISUAL", "PAGER",
		"CC", "CXX", "CGO_ENABLED", "GOFLAGS", "GOTOOLCHAIN", "GOPRIVATE", "GONOSUMDB", "GONOPROXY",
		"PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "RUSTUP_TOOLCHAIN",
	}
	// pointers name a place, and pass when the box sees that place. So do the
	// variables of the managers and companions.
	pointers = [...]string{"GOROOT", "JAVA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "ASDF_DIR", "DOTNET_ROOT", "LOCALE_ARCHIVE", "TERMINFO"}
	// trustStores name the certificates that the user's network needs.
	trustStores = [...]string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"}
)

// environment builds the box's variables from nothing.
func (b *builder) environment(v *View) []string {
	env := map[string]string{}
	for _, name := range []string{"GOROOT", "JAVA_HOME"} {
		if dir := b.Host.Getenv(name); filepath.IsAbs(dir) {
			b.pathEntry(dir + "/bin")
		}
	}
	names := slices.Concat(pointers[:], trustStores[:])
	for _, m := range managers {
		names = append(names, m.variable)
	}
	for _, c := range companions {
		names = append(names, c.variable)
	}
	for _, name := range names {
		if value := b.Host.Getenv(name); b.reachable(value) {
			env[name] = value
		}
	}
	if b.Policy.Backend == policy.Seatbelt {
		b.macTrust("", env)
	}

	if shell := b.Extra.DevShell; shell != nil {
		maps.Copy(env, shell.Env)
	}

	user, proxy, local := b.userName(), cmp.Or(b.Extra.Proxy, "http://"+ProxyAddress), "localhost,127.0.0.1,::1,0.0.0.0,"+v.Hostname
	maps.Copy(env, map[string]string{
		"HOME": b.Host.Home, "USER": user, "LOGNAME": user, "SHELL": b.shell(), "PATH": v.Path,
		"CORDON_BOX": string(b.Policy.Box), "GIT_CONFIG_SYSTEM": gitConfigAt,
		"HTTP_PROXY": proxy, "http_proxy": proxy, "HTTPS_PROXY": proxy, "https_proxy": proxy, "NO_PROXY": local, "no_proxy": local,
		// Claude Code works unattended as root only where it is told so.
		"IS_SANDBOX": "1",
	})
	if b.Host.UID == 0 {
		env["TAR_OPTIONS"] = noSameOwner
	}
	v.fixed, v.forced = env, b.Extra.Env
	if b.Flat != nil {
		b.flatEnv(v)
	}
	list := v.Environment(b.Host, b.Dir, b.Policy.Env)
	v.Path, v.Shell = Getenv(list, "PATH"), Getenv(list, "SHELL")
	return list
}

// Getenv returns a variable's value in a list of them.
func Getenv(list []string, name string) string { return Host{Environ: list}.Getenv(name) }

// Environment returns the variables of one run in the box, which was started
// with those of h, in dir, and asks for more.
func (v *View) Environment(h Host, dir string, more []policy.Variable) []string {
	env := map[string]string{"PWD": v.Flat.Inside(dir)}
	for _, entry := range h.Environ {
		if name, value, _ := strings.Cut(entry, "="); slices.Contains(harmless[:], name) || isLocale(name) || wire.EnvironmentOff {
			env[name] = value
		}
	}
	maps.Copy(env, v.fixed)
	for _, variable := range more {
		if name, value, set := strings.Cut(string(variable), "="); set {
			env[name] = value
		} else if value, set := h.lookupEnv(name); set {
			env[name] = value
		}
	}
	maps.Copy(env, v.forced)

	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// isLocale knows the categories by name. SSH forwards whatever begins with
// LC_, so people put other things there.
func isLocale(name string) bool {
	category, ok := strings.CutPrefix(name, "LC_")
	return ok && slices.Contains([]string{
		"ALL", "CTYPE", "COLLATE", "MESSAGES", "MONETARY", "NUMERIC", "TIME",
		"PAPER", "NAME", "ADDRESS", "TELEPHONE", "MEASUREMENT", "IDENTIFICATION",
	}, category)
}

// reachable reports whether path leads to the same place in the box.
func (b *builder) reachable(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	t, ok := b.follow(path)
	if !ok || !b.visible(t.real) || b.isHidden(t.real) {
		return false
	}
	b.retrace("toolchain", t)
	return true
}

// shell returns the user's shell if the box has it, else one that it has.
func (b *builder) shell() string {
	for _, shell := range []string{b.Host.Getenv("SHELL"), "/bin/bash"} {
		if name := filepath.Base(shell); name != "nologin" && name != "false" && b.reachable(shell) {
			return shell
		}
	}
	return "/bin/sh"
}
