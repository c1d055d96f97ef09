//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cordon/internal/testenv"
)

// unseen checks that the host can read a file's content and a box cannot.
func (w *world) unseen(path string, flags ...string) {
	w.t.Helper()
	probe := "cat " + path + " 2>/dev/null || true"
	if control := w.host(probe); control.stdout == "" {
		control.fail("the control read nothing")
	}
	w.box(probe, flags...).ok().prints("")
}

// rearranged runs a line of shell as the world's user, in a mount namespace
// that root's setup has changed first.
func (w *world) rearranged(setup, script string) result {
	w.t.Helper()
	needRoot(w.t)
	cmd := w.command("sh", "-ec", fmt.Sprintf(`%s; exec %s --reuid %d --regid %d --clear-groups sh -ec "$0"`,
		setup, testenv.Program(w.t, "setpriv"), w.uid, w.gid), script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return w.run(cmd)
}

// scratchEtc is a setup that gives the namespace an /etc of its own to edit.
func (w *world) scratchEtc() string {
	return fmt.Sprintf(`d=$(mktemp -d -p %s); mkdir $d/u $d/w; mount -t overlay o -o lowerdir=/etc,upperdir=$d/u,workdir=$d/w /etc`, w.root)
}

func TestABoxSeesNothingOfTheUsers(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		config := w.home + "/.config/cordon/config.toml"
		for _, path := range []string{w.home + "/.ssh/id_ed25519", w.home + "/src/sibling/main.go", w.root + "/loose", config} {
			w.write(path, "# s3cret\n")
			w.unseen(path)
		}
		w.unseen(w.state + "/seal_key")
		// Not even when the directory around them is shown.
		w.box("cat ~/src/sibling/main.go", "--read", w.home).ok().prints("# s3cret\n")
		w.unseen(w.state+"/seal_key", "--read", w.home)
		w.unseen(config, "--read", w.home)
		w.box("ls /dev | xargs").ok().prints("fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n")
	})
}

func TestTheEnvironmentIsBuiltFromAnAllowlist(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		for _, name := range []string{"AWS_SECRET_ACCESS_KEY", "SSH_AUTH_SOCK", "LC_TOKEN", "WANTED"} {
			w.setenv(name, "s3cret")
		}
		w.host("env").shows("AWS_SECRET_ACCESS_KEY=s3cret")
		w.box("env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null || true").ok().
			shows("LANG=C.UTF-8", "CORDON_BOX=default", "HOME="+w.home+"\n").omits("s3cret")
		w.box(`echo "$WANTED $SET ${UNSET-unset}"; cordon --help >/dev/null`, "--env", "WANTED", "--env", "SET=a=b", "--env", "UNSET").ok().prints("s3cret a=b unset\n")
	})
}

func TestHomeLastsAndTmpDoesNot(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		before := w.snapshot(w.home + "/src")
		w.box("mkdir -p ~/.cache/tool ~/.config; touch ~/.cache/tool/x ~/.toolrc.lock ~/.gitconfig.lock /tmp/x /var/tmp/x /dev/shm/x ../beside").ok()
		w.box("ls ~/.cache/tool/x ~/.toolrc.lock; test ! -e /tmp/x").ok()
		w.box("test ! -e ~/.toolrc.lock", "-b", "other").ok()
		if w.exists(w.home+"/.toolrc.lock") || w.exists(w.home+"/.cache") || w.snapshot(w.home+"/src") != before {
			t.Fatal("a write reached the real home")
		}
	})
}

func TestALinkLeftInTheHomeCannotRedirectAMount(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("file", "project\n")
		w.mkdir(w.root + "/target")
		w.box("cd; mv src old; ln -s " + w.root + "/target src; chmod 0 ~").ok()
		w.box("cat file; readlink ~/src.moved-1").ok().prints("project\n" + w.root + "/target\n")
		if w.exists(w.root + "/target/project") {
			t.Fatal("a mount point was made through the box's link")
		}
	})
}

func TestToolchainsUnderTheHomeWorkReadOnly(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		for path, content := range map[string]string{
			".nvm/versions/node/v1/bin/node":                "#!/bin/sh\ncat $(dirname $0)/../lib/data\n",
			".nvm/versions/node/v1/lib/data":                "node\n",
			".nvm/versions/node/v1/etc/npmrc":               "s3cret",
			".pyenv/shims/py":                               "#!/bin/sh\nexec ~/.pyenv/versions/3/bin/py\n",
			".pyenv/versions/3/bin/py":                      "#!/bin/sh\necho py\n",
			".cargo/bin/rustup":                             "#!/bin/sh\nexec ~/.rustup/toolchains/t/cargo\n",
			".rustup/toolchains/t/cargo":                    "#!/bin/sh\necho cargo\n",
			".cargo/credentials.toml":                       "s3cret",
			".local/share/mise/shims/viamise":               "#!/bin/sh\ngrep -c ruby ~/.config/mise/config.toml\n",
			".local/bin/mise":                               "#!/bin/sh\n",
			".config/mise/config.toml":                      "[tools]\nruby = '3'\n[env]\nKEY = 's3cret'\n",
			".local/share/app/versions/2":                   "#!/bin/sh\necho linked\n",
			".local/share/app/login":                        "s3cret",
			"store/profile-1/bin/fromprofile":               "#!/bin/sh\necho profile\n",
			"src/sibling/bin/tool":                          "#!/bin/sh\necho tool\n",
			"src/sibling/lib/code":                          "s3cret",
			"src/sibling/.git/HEAD":                         "s3cret",
			".ssh/id_ed25519":                               "s3cret",
			"sdk/lib/node_modules/pkg/cli.js":               "#!/bin/sh\ncat $(dirname $(readlink -f $0))/../dep/data\n",
			"sdk/lib/node_modules/dep/data":                 "dep\n",
			".local/share/mise/installs/ruby/3/bin/ruby.rb": "",
		} {
			w.write(w.home+"/"+path, content)
		}
		w.host(`cd; ln -s rustup .cargo/bin/cargo; ln -s store/profile-1 .profile-link; ln -s versions/2 .local/share/app/current
			ln -s ../share/app/current .local/bin/app; ln -s ~/sdk/lib/node_modules/pkg/cli.js .local/bin/pkg
			mkdir src/project/bin; ln -s ~/src/sibling/lib src/project/escape; ln -s ~/.ssh/id_ed25519 src/project/bin/key`).ok()
		for _, dir := range []string{
			".nvm/versions/node/v1/bin", ".pyenv/shims", ".cargo/bin", ".local/share/mise/shims", ".local/bin", ".profile-link/bin",
			"src/sibling/bin", "src/project/bin", "src/project/escape", "gone/bin", "",
		} {
			w.onPath(strings.TrimSuffix(w.home+"/"+dir, "/"))
		}
		const tools = "node; py; cargo; viamise; app; pkg; fromprofile; tool"
		want := w.host(tools).ok().stdout
		w.box(tools).ok().prints(want)
		w.run(w.command("cordon", "run", "bash", "-lc", "py")).ok().prints("py\n")
		w.box(`IFS=:; for dir in $PATH; do test -d $dir || echo dead $dir; done`).ok().prints("")
		w.box("touch ~/.pyenv/shims/x").exits(1).says("Read-only")

		const search = "grep -Rls s3cret ~ | wc -l"
		if n := w.host(search).stdout; n == "0\n" {
			t.Fatal("the control found nothing")
		}
		w.box(search).ok().prints("0\n")
	})
}

func TestNoManagerShowsTheLoginsOfItsInstalls(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		installs := map[string]string{
			"n[v]m/versions/node/v1":                         "etc/npmrc",
			".local/share/fnm/node-versions/v1/installation": "etc/npmrc",
			".volta/tools/image/node/1":                      "etc/npmrc",
			".asdf/installs/nodejs/1":                        "etc/npmrc",
			".local/share/mise/installs/python/3":            "pip.conf",
			".pyenv/versions/3":                              "pip.conf",
			"conda":                                          "envs/ml/.condarc",
			"brew":                                           "var/postgresql/table",
		}
		for install, file := range installs {
			w.write(w.home+"/"+install+"/"+file, "s3cret")
			w.write(w.home+"/"+install+"/bin/tool", "in view")
			w.onPath(w.home + "/" + install + "/bin")
		}
		for _, file := range []string{
			"conda/.mambarc", "conda/condarc.d/work.yml", "conda/envs/ml/condarc", "conda/envs/ml/condarc.d/work.yml",
			".pyenv/versions/miniforge3/.condarc", ".pyenv/versions/miniforge3/envs/ml/.mambarc", ".pyenv/vars",
			".asdf/installs/nodejs/1/.npm/etc/npmrc", ".asdf/installs/rust/1/credentials.toml",
		} {
			w.write(w.home+"/"+file, "s3cret")
		}
		w.host("cd; mkdir .pyenv/shims brew/Cellar conda/conda-meta; ln -s 3 .local/share/mise/installs/python/latest").ok()
		w.setenv("NVM_DIR", w.home+"/n[v]m")
		w.setenv("HOMEBREW_PREFIX", w.home+"/brew")
		const search = "grep -rls 'in view' ~ | wc -l; grep -rls s3cret ~ | wc -l"
		w.host(search).ok().prints("8\n17\n")
		w.box(search).ok().prints("8\n0\n")
	})
}

func TestPackageCachesAreCopyOnWrite(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write(w.home+"/.npm/_cacache/dir/entry", "host\n")
		w.write(w.root+"/modules/entry", "moved\n")
		w.setenv("GOMODCACHE", w.root+"/modules")
		before := w.snapshot(w.home + "/.npm")
		w.box("cd ~/.npm/_cacache; cat dir/entry ~/go/pkg/mod/entry; echo box > dir/entry; probe rename dir new").ok().prints("host\nmoved\nok\n")
		w.box("cat ~/.npm/_cacache/new/entry").ok().prints("box\n")
		w.box("cat ~/.npm/_cacache/dir/entry", "-b", "other").ok().prints("host\n")
		if w.snapshot(w.home+"/.npm") != before {
			t.Fatal("the host's cache changed")
		}
	})
}

func TestReadAndWrite(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		data := w.home + "/da ta,:x"
		w.write(data+"/file", "data\n")
		w.box("cat ~/da*/file; echo no > ~/da*x/file || touch ~/da*/file", "--read", data).exits(1).prints("data\n").says("Read-only")
		w.box("cd ~/da*; echo yes > file", "--write", "../../da ta,:x").ok()
		if got := w.read(data + "/file"); got != "yes\n" {
			t.Fatal(got)
		}
		w.host("ln -s ~ planted").ok()
		w.box("true", "--read", "planted").exits(125).says("leads out of it")
	})
}

func TestHide(t *testing.T) {
	for name, flags := range map[string][]string{"overlay": nil, "copy": {"--copy"}, "direct": {"--workspace", "direct"}} {
		t.Run(name, func(t *testing.T) {
			eachUser(t, func(t *testing.T, w *world) {
				w.write("tracked", "s3cret\n")
				w.gitInit()
				hidden := []string{".env", "conf/a.pem", "conf/b.pem", "keys/k"}
				for _, path := range hidden {
					w.write(path, "s3cret\n")
				}
				before := w.snapshot(".")
				flags := append([]string{"--hide", ".env", "--hide", "conf/*.pem", "--hide", "keys"}, flags...)
				for _, path := range hidden {
					w.unseen(path, flags...)
				}
				w.box("set +e; echo x > .env; ln .env copy; probe rename conf moved; rm -rf .env keys conf; cat copy moved/*; true", flags...).ok().omits("s3cret")
				w.box("cat moved/* conf/* || true", flags...).ok().omits("s3cret")
				w.cordon("diff").ok().prints("")
				w.box("cat tracked", append(flags, "--hide", "tracked", "--hide", "typo")...).ok().prints("").says("tracked is hidden", "git still has it", "typo matches nothing")
				if w.snapshot(".") != before {
					t.Fatal("the project changed")
				}
			})
		})
	}
}

func TestGitLooksTheSameButHasNoCredentials(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write("tracked", "1\n")
		w.gitInit()
		w.write(w.home+"/.config/git/ignore", "*.swp\n")
		w.host(`echo 2 > tracked; touch untracked a.swp; git config --global credential.helper s3cret
			git remote add origin https://me:s3cret@example.test/r.git; git config http.extraHeader 'Authorization: s3cret'`).ok()
		const look = "git status --short; git config user.email"
		want := w.host(look).ok().stdout
		for _, flags := range [][]string{nil, {"--copy"}, {"--workspace", "readonly"}, {"--workspace", "direct", "-b", "d"}} {
			w.box(look, flags...).ok().prints(want)
			w.host("git config -l").shows("s3cret")
			w.box("git config -l; cat .git/config; git remote -v", flags...).ok().shows("example.test/r.git").omits("s3cret")
		}
		w.box("git config some.key value").ok()
	})
}

func TestRootsBoxReadsNoRootOnlyFile(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	plant := w.scratchEtc() + `; umask 077; mkdir /etc/closed; echo s3cret > /etc/key; umask 022; echo s3cret > /etc/closed/key
		echo s3cret > /etc/npmrc; mkdir -p /etc/open; echo public > /etc/open/file`
	const probe = `sh -c 'cat /etc/open/file /etc/key /etc/closed/key /etc/npmrc 2>/dev/null; true'`
	// With a mount inside /etc, as in a container, it cannot be an overlay.
	for _, setup := range []string{plant, plant + "; mount --bind /etc/hosts /etc/hosts"} {
		w.rearranged(setup, probe).ok().prints("public\ns3cret\ns3cret\ns3cret\n")
		w.rearranged(setup, "cordon run "+probe).ok().prints("public\n")
	}
}

func TestResolvConfIsTheBoxsOwnEvenIfTheHostsIsALink(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.write(w.root+"/run/resolv.conf", "nameserver 127.9.9.9\n")
		link := w.scratchEtc() + "; ln -sf " + w.root + "/run/resolv.conf /etc/resolv.conf"
		for _, setup := range []string{link, link + "; mount --bind /etc/hosts /etc/hosts"} {
			w.rearranged(setup, "cat /etc/resolv.conf").ok().shows("127.9.9.9")
			w.rearranged(setup, "cordon run --read /etc cat /etc/resolv.conf").ok().shows("nameserver 127.0.0.53")
		}
	})
}

func TestDirectoriesCanBeRenamed(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write("a/deep/er/file", "1\n")
		w.write("b/file", "2\n")
		w.write("c/file", "3\n")
		w.write("locked/inner/file", "4\n")
		w.gitInit()
		w.host("chmod 555 locked/inner; ln -s file b/link").ok()
		const script = `git mv a moved; probe exchange b c; probe rename locked/ $PWD/open; cd moved; probe rename deep ../up; cd ..
			probe rename missing x; probe rename b c; find . -path ./.git -prune -o -printf '%p %M\n' | sort; git status --short`
		inside := w.box(script).ok()
		inside.prints(w.host(script).ok().stdout)
		must(t, os.Chmod(w.path("open/inner"), 0o755))
	})
}

func TestAKillDuringADirectoryRenameTearsNothing(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.host(`for d in $(seq 30); do mkdir -p big/$d; (cd big/$d; touch $(seq 100)); done`).ok()
	w.box("rm big/*/7; echo edited > big/9/9").ok()
	const look = "find . -printf '%p %M\\n' | sort | cksum; cat big/9/9"
	want, patch := w.box(look).ok().stdout, w.cordon("diff").ok().stdout

	run := w.start("echo ready; probe rename big moved")
	eventually(t, "a part moved aside", func() bool {
		moved, _ := filepath.Glob(w.state + "/boxes/*/default/changes/upper/.cordon-aside-*/*")
		return len(moved) > 3
	})
	must(t, run.cmd.Process.Kill())
	run.wait()
	w.cordon("diff").ok().prints(patch)
	w.box(look).ok().prints(want)
}

func TestWhatABoxCanWriteCannotWidenTheNextRun(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		shared := w.home + "/shared"
		w.mkdir(shared + "/a/sub")
		w.write(w.home+"/decoy/key", "s3cret")
		flags := []string{"--write", shared, "--read", shared + "/a/sub"}
		w.box("cd ~/shared; mv a old; mkdir a; ln -s ~/decoy a/sub", flags...).ok()
		w.host("cat ~/shared/a/sub/key").prints("s3cret")
		w.box("cat ~/decoy/key", flags...).exits(125).prints("").says("leads out of it")

		w.write(shared+"/policy.toml", "files.write = ['~/shared']\n")
		w.box("echo ran", "--policy", shared+"/policy.toml").exits(125).prints("").says("where a box may write")
	})
}

func TestAVirtualEnvironmentGetsItsInterpreter(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.home+"/.pyenv/versions/3/bin/python3", "#!/bin/sh\necho managed\n")
	w.write(w.home+"/built/bin/python3", "#!/bin/sh\necho built\n")
	w.host("mkdir -p ~/built/lib .venv/bin env/bin; ln -s ~/.pyenv/versions/3/bin/python3 .venv/bin/python; ln -s ~/built/bin/python3 env/bin/python").ok()
	w.cordon("run", ".venv/bin/python").ok().prints("managed\n")
	w.cordon("run", "env/bin/python").exits(127).says("--read " + w.home + "/built\n")
	w.onPath(w.path("env/bin"))
	w.box("true").ok().says("does not see the Python", "--read "+w.home+"/built\n")
	w.box("python", "--read", w.home+"/built").ok().prints("built\n").omits("does not see")
}
