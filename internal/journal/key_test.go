package journal

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/signing"
	"cordon/internal/testenv"
)

// The script is the one in docs/log-format.md.
func TestOpenSSHAcceptsTheSeal(t *testing.T) {
	keygen := testenv.Program(t, "ssh-keygen")
	const script = `echo "cordon $(cat "$KEY.pub")" > signers
tail -n 1 seal | ssh-keygen -Y verify -f signers -I cordon -n cordon-seal -s seal`
	for _, maker := range []string{"cordon", "ssh-keygen"} {
		f := newFixture(t)
		if maker == "ssh-keygen" {
			f.key = filepath.Join(t.TempDir(), "key")
			f.must(exec.Command(keygen, "-q", "-t", "ed25519", "-N", "", "-f", f.key).Run())
		}
		f.run("a")
		check := func() ([]byte, error) {
			cmd := exec.Command("sh", "-c", script)
			cmd.Dir, cmd.Env = f.dir, append(os.Environ(), "KEY="+f.key)
			return cmd.CombinedOutput()
		}
		if out, err := check(); err != nil || !bytes.HasPrefix(out, []byte(`Good "cordon-seal" signature`)) {
			t.Fatalf("key by %s: %v: %s", maker, err, out)
		}
		f.must(exec.Command(keygen, "-y", "-f", f.key).Run())
		f.write(SealFile, bytes.Replace(f.read(SealFile), []byte(`"records":4`), []byte(`"records":3`), 1))
		if out, err := check(); err == nil {
			t.Fatalf("an edited seal passed: %s", out)
		}
	}
}

func TestKeyFile(t *testing.T) {
	f := newFixture(t)
	f.run("a")
	refused := func(want string) {
		t.Helper()
		if _, err := Open(f.dir, signing.Config{Own: f.key}); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	f.must(os.WriteFile(f.key+".pub", []byte("stale"), 0o600))
	f.run("b")
	f.must(os.Chmod(f.key, 0o644))
	refused("other users may read")

	f.must(os.Remove(f.key))
	f.intact() // by the .pub alone, which the run above mended
	f.run("under a new key")
	if r := f.intact(); len(r.Earlier) != 1 || r.Earlier[0].Records != 7 {
		t.Fatalf("%+v", r)
	}
	f.must(errors.Join(os.Remove(f.key), os.Remove(f.key+".pub")))
	refused("not trusted")

	f.must(os.WriteFile(f.key, []byte("junk"), 0o600))
	refused("not an Ed25519 key")
}
