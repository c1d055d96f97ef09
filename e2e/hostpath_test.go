//go:build linux

package e2e

import "testing"

// plant puts programs first on PATH, in dir, which each leave a mark on the host.
func (w *world) plant(dir string, programs ...string) (mark string) {
	mark = w.root + "/planted"
	for _, name := range programs {
		w.write(dir+"/"+name, "#!/bin/sh\necho "+name+" >>"+mark+"\nPATH=/usr/local/bin:/usr/bin:/bin exec "+name+` "$@"`+"\n")
	}
	w.onPath(dir)
	return mark
}

func TestTheHostRunsNoProgramFromTheProjectThoughPathLeadsThere(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"project", "writable"} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			w := asUser(t)
			w.gitInit()
			dir := w.project + "/.venv/bin"
			if place == "writable" {
				dir = w.home + "/tools"
				w.operatorSays("[files]\nwrite = [\"" + dir + "\"]\n")
			}
			w.cordon("secret", "set", "KEY", "--command", "basename /value-of-the-key").ok()
			mark := w.plant(dir, "git", "basename", "cat", "ls")
			w.box("echo work >file && git add file && git commit -qm work", "--expose", "KEY").ok()
			w.cordon("open", "--editor", "ls").ok().shows("file")
			w.sitDown().types("PAGER=cat cordon diff\n").sees("+work", "host> ")
			w.cordon("apply").ok()
			w.host("PATH=/usr/local/bin:/usr/bin:/bin git log -1 --format=%s").ok().shows("work")
			if w.exists(mark) {
				t.Fatalf("the host has run %s", w.read(mark))
			}
			if w.host("git status"); !w.exists(mark) {
				t.Fatal("without cordon, the planted program does not run either")
			}
		})
	}
}

func TestNothingThatLastsIsTakenFromTheProjectsPath(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	mark := w.plant(w.project+"/bin", "basename")
	w.host("ln -s " + binDir + "/cordon bin/cordon").ok()
	if w.cordon("secret", "set", "KEY", "--command", "basename /value-of-the-key").ok(); w.exists(mark) {
		t.Error("the trial of a secret's command has run the project's program")
	}
	w.cordon("shim", "install", "make").ok()
	w.cordon("shim", "list", "--json").ok().shows(binDir + "/cordon").omits(w.project)
}

func TestTheHomeIsNoProjectToKeepOffPath(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.write(w.home+"/bin/vault", "#!/bin/sh\necho value-of-the-key\n")
	w.onPath(w.home + "/bin")
	w.dir = w.home
	w.cordon("secret", "set", "KEY", "--command", "vault").ok()
}

func TestAnEnginesSettingsMayNotLieInTheProject(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	flags := w.withFalseEngine("", ":")
	w.setenv("CONTAINERS_CONF", w.home+"/containers.conf")
	w.box("true", flags...).exits(125).says("no container today")
	w.setenv("CONTAINERS_CONF", w.project+"/containers.conf")
	w.box("true", flags...).exits(125).says("CONTAINERS_CONF names", "not trusted")
}

func TestNoWordOfWaitingIsWrittenOverAPromptForAPassword(t *testing.T) {
	t.Parallel()
	// It takes longer than cordon stays silent.
	const asks = "exec 3<>/dev/tty; stty -echo <&3; printf Password: >&3; sleep 1.5; echo given >&3; stty echo <&3"
	for _, command := range []string{"run", "check"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := asUser(t)
			w.cordon("secret", "set", "KEY", "--command", "if [ -e "+w.root+"/locked ]; then "+asks+"; fi; echo value-of-the-key").ok()
			w.write(w.root+"/locked", "")
			w.operatorSays("[secrets]\nredact = [\"KEY\"]\n")
			w.sitDown().types("cordon "+command+" -- true\n").sees("Password:given", "host> ")
		})
	}
}
