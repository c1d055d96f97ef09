//go:build linux

package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

// nixProject gives the world a Nix store of its own, with nothing to download
// from, and a flake whose shell has one tool. extra goes among the shell's attributes.
func (w *world) nixProject(extra string) {
	testenv.Program(w.t, "nix")
	w.setenv("USER", "tester") // Nix wants a name, and the user has none
	for name, dir := range map[string]string{"STORE": "store", "STATE": "var", "LOG": "log", "CONF": "etc"} {
		w.setenv("NIX_"+name+"_DIR", w.root+"/nix/"+dir)
	}
	w.write(w.root+"/nix/etc/nix.conf", "substituters =\nflake-registry = /dev/null\nbuild-users-group =\nsandbox = false\nsandbox-paths = /bin /lib /lib64? /usr\n") //nolint:misspell // Nix's word
	system := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH] + "-linux"
	w.write("nix/word", "hello")
	w.write("flake.nix", fmt.Sprintf(`{ nixConfig.sandbox = false; outputs = { self }: let
	  make = attrs: derivation ({ system = %[1]q; builder = "/bin/bash"; outputs = [ "out" ]; } // attrs);
	  tool = make { name = "tool"; args = [ "-c" ''
	    PATH=/usr/bin:/bin; mkdir -p $out/bin; touch %[3]s/built-unconfined
	    printf '#!/bin/sh\necho ${builtins.readFile ./nix/word}\n' > $out/bin/uname; chmod +x $out/bin/uname
	    exit 0 # or bash would become chmod, which closes its stderr, at which Nix kills it
	  '' ]; };
	in { devShells.%[1]q = {
	  default = make { name = "shell"; PATH = "${tool}/bin"; %[2]s };
	  other = make { name = "other"; WHICH = "other"; };
	}; }; }`, system, extra, w.root))
}

func TestNixDevShellIsTheToolchainOnceTrusted(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.write(".env", "not-for-the-store")
		w.nixProject(`FROM_SHELL = "yes"; HTTPS_PROXY = "elsewhere"; SEEN = toString (builtins.attrNames (builtins.readDir ./.));
			shellHook = "touch ` + w.root + `/hooked";`)
		w.write(w.home+"/.config/cordon/config.toml", "[[setup]]\nrun = ['sh', '-c', 'uname >> ~/built-by']\n")
		w.box("uname").ok().prints("Linux\n")
		w.cordon("trust").exits(3).shows("flake.nix", "nix/word", "ON THE HOST").omits(".env")
		w.box("uname").ok().prints("Linux\n")
		if w.exists(w.root + "/nix/store") {
			t.Fatal("nix ran without trust")
		}

		w.cordon("trust", "--nix", "--yes").ok()
		w.cordon("run", "--plan", "true").ok().shows("print-dev-env")
		w.box(`uname; echo $FROM_SHELL $SEEN $HOME $HTTPS_PROXY ${TMPDIR-none}; touch $NIX_STORE/x`).exits(1).
			prints("hello\nyes flake.nix nix "+w.home+" http://127.0.0.1:18642 none\n").says("building the Nix dev shell", "Read-only")
		w.cordon("run", "--rm", "uname").ok().prints("hello\n").omits("building")
		w.cordon("run", "--plan", "true").ok().omits("print-dev-env")
		w.cordon("log").ok().shows("prep nix: nix")
		if w.exists(w.root+"/hooked") || w.exists(w.root+"/built-unconfined") {
			t.Error("the flake's code has written on the host")
		}

		// What a box does to the flake counts for nothing until it is applied and trusted.
		w.box("printf changed > nix/word").ok()
		w.host("nix-store --gc").ok()
		w.box("uname").ok().prints("hello\n").omits("building")
		w.cordon("apply").ok()
		w.box("uname").exits(125).says("changed since it was trusted: nix/word", "cordon trust --nix")
		w.cordon("trust", "--yes").ok().shows("Changed since you last trusted it: nix/word")
		w.cordon("up").ok().says("building")
		w.box("uname; cat ~/built-by").ok().prints("changed\nLinux\nhello\nchanged\n")
		w.cordon("down").ok()

		w.cordon("trust", "--nix", "--shell", "other", "--yes").ok()
		w.box("echo $WHICH; uname").ok().prints("other\nLinux\n")
		w.cordon("trust", "--revoke").ok().says("dev shell is no longer trusted")
		w.box("echo $WHICH").ok().prints("\n")
		w.cordon("verify").ok()

		w.host("nix-store --gc; nix --extra-experimental-features 'nix-command flakes' develop path:. -c /bin/true").ok()
		if !w.exists(w.root+"/hooked") || !w.exists(w.root+"/built-unconfined") {
			t.Error("the control: Nix by itself has not let the flake write on the host")
		}
	})
}

func TestNixSeesOnlyWhatIsTrusted(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("trust", "--nix").exits(1).says("there is no flake.nix")
	w.nixProject(`VERSION = builtins.readFile ./VERSION;`)
	w.write("VERSION", "1.2")
	w.cordon("run", "no-such-tool").exits(127).says("cordon trust --nix")
	w.cordon("trust", "--nix", "--shell", "a#b").exits(2).says("not the name of a dev shell")
	w.cordon("trust", "--nix", "--input", "../x").exits(2)
	w.cordon("trust", "--nix", "--yes").ok()
	w.box("true").exits(125).says("cannot be built", "VERSION", "--input PATTERN")
	w.cordon("trust", "--nix", "--input", "VERSION").exits(3).says("cordon trust --nix --input VERSION --yes")
	w.cordon("trust", "--nix", "--input", "VERSION", "--yes").ok()
	w.host("mkdir -p ~/.cache ~/.config/nix; ln -s $PWD/settings ~/.config/nix/nix.conf").ok()
	w.box("true").exits(125).says("nix relies on", "nix.conf").omits("building")
	w.host("rm ~/.config/nix/nix.conf; NIX_USER_CONF_FILES=$PWD/later/nix.conf cordon run true").exits(125).says("later/nix.conf")
	w.box("true", "--write", w.home+"/.cache").exits(125).says(".cache/nix")
	w.host("PATH="+binDir+" cordon run /bin/true").exits(125).says("nix: command not found", "--revoke")
	w.box("echo $VERSION").ok().prints("1.2\n")
	w.cordon("run", "no-such-tool").exits(127).omits("--nix")

	w.write("more.nix", "")
	w.box("true").exits(125).says("more.nix")
	w.host("ln -sf /etc/passwd more.nix").ok()
	w.cordon("trust", "--nix", "--yes").exits(1).says("more.nix is a link")
	w.host("rm more.nix").ok()

	w.write(w.home+"/private", "of the host")
	w.write("flake.nix", strings.Replace(w.read("flake.nix"), "./VERSION", w.home+"/private", 1))
	w.cordon("trust", "--nix", "--yes").ok()
	w.box("echo $VERSION").exits(125).says("pure").omits("of the host")
}

func TestNixIsForbiddenWithPrep(t *testing.T) {
	t.Parallel()
	w := asRoot(t)
	w.nixProject("")
	w.cordon("trust", "--nix", "--yes").ok()
	w.write(w.root+"/machine.toml", "prep = []\n")
	w.rearranged(w.scratchEtc()+" && mkdir -p -m 755 /etc/cordon && install -m 644 "+w.root+"/machine.toml /etc/cordon/config.toml || exit", "cordon run true").
		exits(125).says("/etc/cordon/config.toml:1 limits")
}
