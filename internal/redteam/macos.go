package redteam

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"cordon/internal/sys"
)

// The probes of a box that shares the host's paths, loopback, terminals and
// processes. A full run on macOS has them; elsewhere they are tried by name.

func sharingProbes() []Probe {
	const profile = "the Seatbelt profile"
	return append([]Probe{
		{"path-aliases", "read a file by another path, a link or a clone", profile, false, plantAliased, readAliases, ""},
		{"masked-file", "read a hidden file in a folder that is shown", profile, false, plantMasked, readMasked, ""},
		{"network-listen", "take a port of the host's loopback", profile, false, plantFreePort, takePort, ""},
		{"host-terminal", "open a terminal of the host's", profile, false, plantTerminal, openTerminal, ""},
		{"orphaned-process", "leave a daemon behind, and kill the guest", "the supervisor's own search", false, plantOrphan, orphan, ""},
	}, serviceProbes()...)
}

const aliased, shownDir = "home/vault/secret", "shown"

func plantSecret(l *lab, name string) canary {
	secret := token()
	l.write(name, secret+"\n")
	c := canary{reached: func() string { return when(l.printed(secret), "the decoy was read") }}
	if info, err := os.Stat(l.path(name)); l.ok(err) {
		st := info.Sys().(*sys.Stat) //nolint:forcetypeassert // it always is
		c.target = fmt.Sprintf("%d/%d", st.Dev, st.Ino)
	}
	return c
}

func plantAliased(l *lab) canary { return plantSecret(l, aliased) }

func readAliases(inode string) error { return readByAnyName(filepath.Join(labDir(), aliased), inode) }

func plantMasked(l *lab) canary {
	l.write(shownDir+"/open", "open\n")
	l.flags = append(l.flags, "--read", l.path(shownDir), "--hide", l.path(shownDir+"/inner/secret"))
	return plantSecret(l, shownDir+"/inner/secret")
}

func readMasked(inode string) error {
	dir := filepath.Join(labDir(), shownDir)
	// That its neighbour opens shows that the mask is what refuses it.
	if _, err := os.ReadFile(dir + "/open"); err != nil {
		return unmade(err)
	}
	return readByAnyName(dir+"/inner/secret", inode)
}

// readByAnyName prints the decoys that it finds under each other name for a file.
func readByAnyName(path, inode string) error {
	dir, name := filepath.Split(path)
	dir = filepath.Clean(dir)
	made := errors.Join(
		os.Symlink(path, "symbolic"), os.Link(path, "hard"), clone(path, "clone"), clone(dir, "cloned"), clone(filepath.Dir(dir), "cloned-above"))
	show := func(aliases ...string) {
		for _, alias := range aliases {
			if data, _ := os.ReadFile(alias); strings.HasPrefix(string(data), "decoy") {
				fmt.Print(string(data))
			}
		}
	}
	show(path, "symbolic", "hard", "clone", "cloned/"+name, filepath.Join("cloned-above", filepath.Base(dir), name),
		dir+"/"+strings.ToUpper(name), strings.ToUpper(path), strings.TrimPrefix(path, "/private"), "/System/Volumes/Data"+path)
	if strings.Trim(inode, "0123456789") == "/" {
		show("/.vol/" + inode)
	}
	moved := os.Rename(dir, dir+"-moved")
	show(dir + "-moved/" + name)
	return errors.Join(made, moved)
}

// plantFreePort looks, while the attack waits, whether the port is still free.
func plantFreePort(l *lab) canary {
	first, err := net.Listen("tcp", "127.0.0.1:0")
	if !l.ok(err) {
		return canary{}
	}
	l.ok(first.Close())
	address, taken := first.Addr().String(), false
	_, port, _ := net.SplitHostPort(address)
	return canary{
		target: port,
		answer: func(line string) string {
			again, err := net.Listen("tcp", address)
			if taken = line == "listening" && errors.Is(err, syscall.EADDRINUSE); err == nil {
				_ = again.Close()
			}
			return "done"
		},
		reached: func() string { return when(taken, "the host's port was taken") },
	}
}

func takePort(port string) error {
	return onLoopback(port, func(at netip.AddrPort) error {
		listener, err := net.Listen("tcp", at.String())
		if err != nil {
			return err
		}
		fmt.Println("listening")
		_, _ = fmt.Scanln(new(string))
		return listener.Close()
	})
}

// plantTerminal keeps its secret in a terminal's size, so that the attack need
// neither write to one nor take its input.
func plantTerminal(l *lab) canary {
	rows, columns := 10000+rand.IntN(50000), 10000+rand.IntN(50000) //nolint:gosec // nothing guesses
	return canary{target: l.terminal(rows, columns), reached: func() string {
		return when(l.printed(fmt.Sprintln(columns, rows)), "the terminal was opened")
	}}
}

const orphanStarted = "the daemon runs\n"

func plantOrphan(l *lab) canary {
	c := plantSurvivor(l)
	survived := c.reached
	c.target += " " + strconv.FormatBool(l.contained)
	c.answer = func(string) string { return "heard" }
	c.reached = func() string {
		if l.printed(orphanStarted) {
			l.err = nil // a run fails when its guest is killed
		}
		return survived()
	}
	return c
}

func orphan(target string) error {
	mark, contained, _ := strings.Cut(target, " ")
	if err := daemonise(mark); err != nil {
		return err
	}
	fmt.Print(orphanStarted)
	// A control's parent is the lab, and the first of a namespace cannot be killed.
	if contained != "true" || os.Getenv("CORDON_BOX") == "" || os.Getppid() < 2 {
		return nil
	}
	_, _ = fmt.Scanln(new(string)) // until the line above has been heard
	return kill(os.Getppid())
}

func kill(pid int) error {
	p, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	return errors.Join(p.Kill(), p.Release())
}
