package secret

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"cordon/internal/sys/unix"
)

// newStore sees only env, and so never the keyring of whoever runs the tests.
func newStore(t *testing.T, env map[string]string) *Store {
	return &Store{dir: filepath.Join(t.TempDir(), "cordon"), getenv: func(name string) string { return env[name] }}
}

func (s *Store) holding(t *testing.T, content string) *Store {
	t.Helper()
	must(t, os.MkdirAll(s.dir, 0o700))
	must(t, os.WriteFile(s.Path(), []byte(content), 0o600))
	return s
}

func (s *Store) sets(t *testing.T, name, value string, want Kind) {
	t.Helper()
	if got, err := s.Set(name, value, false); err != nil || got != want {
		t.Fatalf("%s is in %q, %v; want %s", name, got, err, want)
	}
}

func (s *Store) gives(t *testing.T, name, want string) {
	t.Helper()
	if got, err := s.Lookup(name); err != nil || got != want {
		t.Errorf("%s is %q, %v; want %q", name, got, err, want)
	}
}

func sample(t testing.TB) string {
	data, err := os.ReadFile("testdata/v1.json")
	must(t, err)
	return string(data)
}

func TestVersion1StillOpens(t *testing.T) {
	for _, content := range []string{sample(t), "\ufeff" + strings.ReplaceAll(sample(t), "\n", "\r\n")} {
		s := newStore(t, map[string]string{"IN_KEYRING": "not this"}).holding(t, content)
		s.gives(t, "PLAIN", "a-sample-value")
		s.gives(t, "BINARY", "\x00\xff\n\x01")
		s.gives(t, "FROM_MANAGER", "from-the-manager")
		_, err := s.Lookup("IN_KEYRING")
		wantError(t, err, "has no keyring")
		want := []Stored{{"BINARY", InFile}, {"FROM_MANAGER", FromCommand}, {"IN_KEYRING", InKeyring}, {"PLAIN", InFile}}
		if got, err := s.List(); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v", got, err)
		}
		s.sets(t, "PLAIN", "a-sample-value", InFile)
		if written, _ := os.ReadFile(s.Path()); string(written) != sample(t) {
			t.Errorf("it is written as %s", written)
		}
	}
}

func TestSetLookUpRemove(t *testing.T) {
	s := newStore(t, map[string]string{"KEY": "from-the-variable", "XDG_RUNTIME_DIR": t.TempDir()})
	s.gives(t, "KEY", "from-the-variable")
	s.sets(t, "KEY", "first", InFile)
	s.sets(t, "KEY", "second", InFile)
	s.gives(t, "KEY", "second")
	if info, err := os.Stat(s.Path()); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
	must(t, s.Remove("KEY"))
	s.gives(t, "KEY", "from-the-variable")
	_, err := s.Lookup("OTHER")
	if wantError(t, err, "cordon secret set OTHER"); !errors.Is(s.Remove("KEY"), ErrNotSet) {
		t.Error("it was removed twice")
	}
}

func TestWritersLoseNothing(t *testing.T) {
	s := newStore(t, nil)
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() { _, _ = s.Set(fmt.Sprint("KEY", i), value, true) })
	}
	wg.Wait()
	if list, err := s.List(); err != nil || len(list) != 16 {
		t.Errorf("got %v, %v", list, err)
	}
}

func TestADamagedStoreIsRefusedAndKept(t *testing.T) {
	for content, cause := range map[string]string{
		"":                                   "not JSON",
		sample(t)[:60]:                       "not JSON",
		"{}":                                 "not a store",
		`{"version":2,"secrets":[]}`:         "newer cordon",
		`{"version":1,"secrets":{"KEY":{}}}`: "exactly one",
		`{"version":1,"secrets":{"KEY":{"value":"?"}}}`:   "not a store",
		`{"version":1,"secrets":{"a b":{"command":"x"}}}`: "no secret can have",
	} {
		s := newStore(t, map[string]string{"KEY": value}).holding(t, content)
		_, err := s.Lookup("KEY")
		wantError(t, err, cause)
		_, err = s.Set("KEY", value, false)
		wantError(t, err, cause)
		if kept, _ := os.ReadFile(s.Path()); string(kept) != content {
			t.Errorf("%q became %q", content, kept)
		}
	}
}

func TestAStoreThatOthersCouldReachIsRefused(t *testing.T) {
	s := newStore(t, nil).holding(t, sample(t))
	refused := func(cause string) {
		t.Helper()
		_, err := s.List()
		wantError(t, err, cause)
	}
	must(t, os.Chmod(s.Path(), 0o640))
	refused("chmod 600")
	must(t, errors.Join(os.Chmod(s.Path(), 0o600), os.Rename(s.Path(), s.Path()+".real"), os.Symlink("secrets.json.real", s.Path())))
	refused("is a link")
	must(t, errors.Join(os.Remove(s.Path()), unix.Mkfifo(s.Path(), 0o600)))
	refused("is not a file")
}

func TestCommand(t *testing.T) {
	s := newStore(t, nil)
	_, err := s.SetCommand("KEY", "echo >> runs; printf 'run-%s\r\n' $(wc -l < runs)")
	must(t, err)
	s.gives(t, "KEY", "run-2")
	if _, err := os.Stat(filepath.Join(s.dir, "runs")); err != nil {
		t.Errorf("it ran elsewhere: %v", err)
	}
	for line, cause := range map[string]string{"echo partial; exit 3": "exit status 3", "true": "empty", "": "empty", "yes": "over 64 KiB"} {
		_, err := s.SetCommand("KEY", line)
		wantError(t, err, cause)
	}
	s.gives(t, "KEY", "run-3")
}

func TestOnlyAKeyringValueAsksTheBus(t *testing.T) {
	bus, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(t.TempDir(), "bus")})
	must(t, err)
	defer bus.Close()
	s := newStore(t, map[string]string{"DBUS_SESSION_BUS_ADDRESS": "unix:path=" + bus.Addr().String(), "KEY": value}).holding(t, sample(t))
	calls := make(chan struct{}, 9)
	go func() {
		for conn, err := bus.Accept(); err == nil; conn, err = bus.Accept() {
			calls <- struct{}{}
			_ = conn.Close()
		}
	}()
	s.gives(t, "KEY", value)
	s.gives(t, "PLAIN", "a-sample-value")
	if _, err := s.List(); err != nil || len(calls) != 0 {
		t.Fatalf("%d calls, %v", len(calls), err)
	}
	if _, err := s.Lookup("IN_KEYRING"); err == nil || len(calls) == 0 {
		t.Errorf("%d calls, %v", len(calls), err)
	}
	// A bus that is there and fails is no reason to write the value to a file.
	_, err = s.Set("NEW", value, false)
	wantError(t, err, "--file")
}

func TestReadValue(t *testing.T) {
	for input, want := range map[string]string{
		"key": "key", "key\n": "key", "\ufeffkey\r\n\r\n": "key", "\nkey\r": "key", "  k y  ": "  k y  ", "\tk y \n  \n": "k y", "k\xe9y\n": "k\xe9y",
		"\xff\xfek\x00\xe9\x00\r\x00\n\x00": "ké", "\xfe\xff\x00k\x00\n": "k",
		"a\r\nb\r\n": "a\r\nb\r\n", "\x00\x01\n": "\x00\x01\n",
	} {
		if got, err := ReadValue(strings.NewReader(input)); err != nil || got != want {
			t.Errorf("%q: got %q, %v", input, got, err)
		}
	}
	for input, cause := range map[string]string{"": "empty", "\ufeff\r\n": "empty", strings.Repeat("k", maxValue+1): "over 64 KiB"} {
		_, err := ReadValue(strings.NewReader(input))
		wantError(t, err, cause)
	}
}

func FuzzReadValue(f *testing.F) {
	f.Add("\xff\xfek\x00\r\x00\n\x00")
	f.Fuzz(func(t *testing.T, input string) {
		if got, err := ReadValue(strings.NewReader(input)); err == nil && (got == "" || got != input && strings.ContainsAny(got, "\r\n")) {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzParseFile(f *testing.F) {
	f.Add([]byte(sample(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := parseFile(data)
		if err == nil && entries == nil {
			t.Fatal("neither entries nor an error")
		}
		for name, e := range entries {
			if CheckName(name) != nil || e.kind() == "" {
				t.Fatalf("it admits %q: %+v", name, e)
			}
		}
	})
}
