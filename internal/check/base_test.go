package check

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"cordon/internal/box"
	"cordon/internal/devshell"
	"cordon/internal/journal"
	"cordon/internal/view"
)

func scratchProject(t testing.TB) *box.Project {
	return &box.Project{Root: t.TempDir(), Host: view.Host{State: t.TempDir()}}
}

func TestTheBaseDigestMeansContent(t *testing.T) {
	p := scratchProject(t)
	history := []Logged{{Check: journal.Check{Outputs: []string{"out"}}}}
	after := func(script string) base {
		t.Helper()
		sh := exec.Command("sh", "-ec", script)
		sh.Dir = p.Root
		if out, err := sh.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", script, err, out)
		}
		// Only the second reading finds the files settled, and keeps their sums.
		first, err := settledBase(p, history)
		second, againErr := readBase(p, history)
		if err != nil || againErr != nil || first.digest != second.digest {
			t.Fatalf("%s: %v, %v, or two digests", script, err, againErr)
		}
		return second
	}
	was := after("echo a > f; ln -s f l; truncate -s 65M large; echo > out; echo > .f.swp")
	for _, c := range []struct {
		script        string
		edit, stirred bool
	}{
		{"echo x > out; echo x > .f.swp", false, false},
		{"touch f", false, true},
		{"echo b > f; echo a > f", false, true},
		{"cp -p f g; mv g f", false, true},
		{"echo > g; rm g", false, true},
		{"echo > f~; echo > '#f#'; ln -s me@host '.#f'; rm out", false, true},
		{"cp -p f g; echo b > f; touch -r g f; rm g", true, true},
		{"chmod +x f", true, true},
		{"ln -sf large l", true, true},
		{"mv f g", true, true},
		{"mkdir out d~", true, true},
		{"echo > d~/f", true, true},
		{"echo x | dd of=large conv=notrunc", true, true},
	} {
		now := after(c.script)
		if edit, stirred := now.digest != was.digest, now.stamp != was.stamp; edit != c.edit || stirred != c.stirred {
			t.Errorf("%s: another digest: %t; another stamp: %t", c.script, edit, stirred)
		}
		was = now
	}

	// The memo is what is believed of a file that has not been written, unless it is damaged.
	file := openSums(p, nil).file
	memo, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	altered := bytes.Clone(memo)
	altered[len(altered)-1]++
	for _, c := range []struct {
		memo []byte
		used bool
	}{{altered, true}, {altered[:len(altered)-1], false}, {bytes.Replace(altered, []byte(" 1\n"), []byte(" 2\n"), 1), false}, {nil, false}} {
		if err := os.WriteFile(file, c.memo, 0o600); err != nil {
			t.Fatal(err)
		}
		if used := after(":").digest != was.digest; used != c.used {
			t.Errorf("a memo of %d bytes, %.13q: used is %t", len(c.memo), c.memo, used)
		}
	}
}

func TestTheBaseDigestCoversTheTrustedDevShell(t *testing.T) {
	p := scratchProject(t)
	if err := os.WriteFile(filepath.Join(p.Root, devshell.Flake), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	under := func(shell string) string {
		t.Helper()
		_, err := p.DevShell().Revoke()
		if shell != "" {
			trust, describeErr := devshell.Describe(p.Root, shell, nil)
			err = errors.Join(err, describeErr, p.DevShell().Grant(trust))
		}
		b, readErr := readBase(p, nil)
		if err := errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		return b.digest
	}
	none, usual, other := under(""), under("default"), under("other")
	if none == usual || usual == other {
		t.Error("another toolchain leaves the digest as it was")
	}
	if under("default") != usual || under("") != none {
		t.Error("the same toolchain gives another digest")
	}
}

// BenchmarkBase is of 10,000 files of 10 KB.
func BenchmarkBase(b *testing.B) {
	p := scratchProject(b)
	for i := range 10_000 {
		dir := filepath.Join(p.Root, strconv.Itoa(i/10))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), bytes.Repeat([]byte("x"), 10_000), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	for _, name := range []string{"first", "again"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if name == "first" {
					_ = os.Remove(openSums(p, nil).file)
				}
				if _, err := readBase(p, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
