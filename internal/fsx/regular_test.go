//go:build unix

package fsx

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyRegularFilesAreReadAndOnlySoFar(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("f", []byte("four"), 0o600), os.Symlink("f", "link"), syscall.Mkfifo("fifo", 0o600)); err != nil {
		t.Fatal(err)
	}
	if data, err := ReadRegular("link", Follow, 4); string(data) != "four" || err != nil {
		t.Errorf("at the limit: %q, %v", data, err)
	}
	if data, err := ReadRegular("f", NoFollow, 3); data != nil || err == nil || !strings.Contains(err.Error(), "over the limit of 3") {
		t.Errorf("past the limit: %q, %v", data, err)
	}
	if data, err := ReadStart("f", NoFollow, 3); string(data) != "fou" || err != nil {
		t.Errorf("the start: %q, %v", data, err)
	}
	for name, want := range map[string]error{"link": syscall.ELOOP, "fifo": ErrIrregular, ".": ErrIrregular, "none": os.ErrNotExist} {
		if _, err := ReadRegular(name, NoFollow, 4); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestAFailedRewriteLeavesTheOldFileAndNoDraft(t *testing.T) {
	t.Chdir(t.TempDir())
	// What a killed writer left is not written through.
	if err := errors.Join(os.WriteFile("f", []byte("old"), 0o600), os.Symlink("f", "f.new")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		fails error
		want  string
	}{{io.ErrShortWrite, "old"}, {nil, "new"}} {
		err := Rewrite("f", func(w io.Writer) error {
			_, err := io.WriteString(w, "new")
			return errors.Join(err, c.fails)
		})
		data, _ := os.ReadFile("f")
		if left, _ := os.ReadDir("."); !errors.Is(err, c.fails) || string(data) != c.want || len(left) != 1 {
			t.Errorf("got %v, %q and %v; want %q alone", err, data, left, c.want)
		}
	}
}
