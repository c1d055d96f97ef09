package hostpath

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestClean(t *testing.T) {
	project := t.TempDir() + "/my project"
	for _, dir := range []string{"lib", "diff", "wait", "tools/bin"} {
		if err := os.MkdirAll(project+"/"+dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(project)
	t.Setenv("HOME", filepath.Dir(project))
	t.Setenv("VIRTUAL_ENV", project+"/.venv")
	exposed := func(path string) bool { return strings.HasPrefix(filepath.Clean(path)+"/", project+"/") }
	const same, gone, refused = "same", "", "refused"
	for _, c := range []struct{ line, variable, want string }{
		{"less", "LD_LIBRARY_PATH=:/opt/lib;@/lib:lib:.:/usr/lib:", "LD_LIBRARY_PATH=/opt/lib:/usr/lib"},
		{"less", "LD_PRELOAD=libjemalloc.so ./hook.so:/opt/a.so", "LD_PRELOAD=libjemalloc.so:/opt/a.so"},
		{"less", "PYTHONPATH=@/src:", gone},
		{"less", "PYTHONPATH=@-next-door", same},
		{"less", "PYTHONPATH=", same},
		{"less", "PYTHON=@/python", same},
		{"less", "BASH_ENV=env.sh", gone},
		{"less", "BASH_ENV=/opt/a:b.sh", same},
		{"less", `NODE_OPTIONS=--require "@/.pnp.cjs"`, gone},
		{"less", "NODE_OPTIONS=--import=./hook.mjs", gone},
		{"less", "NODE_OPTIONS=--use-openssl-ca --require /opt/hook.js", same},
		{"less", "RUBYOPT=-w -Ilib", gone},
		{"less", "JAVA_TOOL_OPTIONS=-javaagent:tools/bin=x", gone},
		{"less", "LUA_PATH=/opt/?.lua;;", same},
		{"less", "LESSOPEN=|~/my\\ project/pipe %s", gone},
		{"less", "LESSOPEN=| /usr/bin/lesspipe %s", same},
		{"less", "EDITOR=$VIRTUAL_ENV/bin/ed", gone},
		{"less", "EDITOR=code --wait", same},
		{"less", "PAGER=sed s/a/b/ | bat -l diff | less -IR", same},
		{"less", "GIT_CONFIG_GLOBAL=@/gitconfig", "GIT_CONFIG_GLOBAL=" + nowhere},
		{"git", "GIT_CONFIG_GLOBAL=@/gitconfig", refused},
		{"git", "GIT_CONFIG_GLOBAL=gitconfig", refused},
		{"git", "GIT_CONFIG_GLOBAL=../gitconfig", "GIT_CONFIG_GLOBAL=@/../gitconfig"},
		{"git", "GIT_CONFIG_GLOBAL=/dev/null", same},
		{"echo $(/usr/bin/kubectl get secret)", "KUBECONFIG=/etc/kube:@/kube", refused},
		{"podman", "XDG_DATA_HOME=@/data", refused},
		{"vi", "XDG_DATA_HOME=@/data", gone},
	} {
		if c.want == same {
			c.want = c.variable
		}
		env, err := Clean([]string{strings.ReplaceAll(c.variable, "@", project)}, c.line, exposed)
		got := strings.ReplaceAll(strings.Join(env, "\n"), project, "@")
		if err != nil {
			got = refused
		}
		if got != c.want {
			t.Errorf("%s for %s: got %q, want %q (%v)", c.variable, c.line, got, c.want, err)
		}
	}
}

func FuzzWords(f *testing.F) {
	f.Add(`a "b c"\ d|'e\'`, "it's")
	f.Fuzz(func(t *testing.T, a, b string) {
		quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
		words(a)
		want := slices.DeleteFunc([]string{a, b}, func(word string) bool { return word == "" })
		if got := words(quote(a) + " |" + quote(b)); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
