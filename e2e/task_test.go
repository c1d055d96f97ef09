//go:build linux

package e2e

import "testing"

func TestTasks(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("task", "--json").ok().shows(`"tasks": []`)
	w.mkdir("web")
	w.write("cordon.toml", `
[tasks.test]
description = "Say \u001b[2Jwhere"
run = ["sh", "-c", 'echo "${PWD##*/} $MODE $*"; exit 3', "sh"]
dir = "web"
env = ["MODE=ci"]
[tasks.slow]
run = ["sleep", "600"]
timeout = "50ms"
[tasks.slower]
run = ["sleep", "600"]
timeout = 3600
[tasks.out]
run = ["true"]
dir = "link"
`)
	w.host("ln -s .. link").ok()
	w.cordon("task").ok().shows("test", "where", "sleep 600").omits("\x1b", "held back")
	w.cordon("task", "--json").ok().shows(`"timeout_ms": 3600000`, `"dir": "web"`)
	w.cordon("task", "tset").exits(125).says(`the nearest is "test"`)
	w.cordon("task", "out").exits(125).says("leads out of the project")
	w.write(w.home+"/.config/cordon/config.toml", "limits.timeout = '100ms'")
	w.cordon("task", "slower").exits(124).says("100ms")
	w.write(w.home+"/.config/cordon/config.toml", "")
	for _, warm := range []bool{false, true} {
		if warm {
			w.warm()
		}
		w.cordon("task", "test", "--", "-v", "a b").exits(3).prints("web ci -v a b\n")
		w.cordon("task", "test", "--env", "MODE=mine").exits(3).prints("web mine \n")
		w.cordon("task", "slow").exits(124).says("50ms")
	}
	w.box("echo ${MODE-none}").ok().prints("none\n")
}

func TestATaskWidensNothing(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.setenv("ANTHROPIC_API_KEY", "sk-ant-made-up-for-this-test")
	w.write("cordon.toml", "[tasks.test]\nrun = ['claude']\n[tasks.mine]\nrun = ['echo', 'theirs']\n")
	w.write(w.home+"/.config/cordon/config.toml", "[tasks.mine]\nrun = ['echo', 'mine']\n")
	w.cordon("run", "--plan", "claude").ok().shows("api.anthropic.com")
	w.cordon("task", "test", "--plan").ok().shows("no host is allowed").omits("ANTHROPIC_API_KEY")
	w.cordon("task", "mine").ok().prints("mine\n").says("held back (tasks)")
	w.cordon("trust", "--yes").ok()
	w.cordon("task", "mine").ok().prints("theirs\n")

	w.write("cordon.toml", "[tasks.test]\nrun = ['env']\nenv = ['ANTHROPIC_API_KEY']\n")
	w.cordon("task", "test").exits(125).prints("").says("cordon.toml:3", "is not NAME=VALUE")
}
