package guest

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// A caller can put a link to any file in its program's place, once that is checked.
func TestOnlyAProgramIsLookedInto(t *testing.T) {
	const head = "#!/bin/sh\n"
	dir := t.TempDir()
	if os.WriteFile(dir+"/script", []byte(head), 0o700) != nil || os.WriteFile(dir+"/text", []byte(head), 0o600) != nil || unix.Mkfifo(dir+"/pipe", 0o700) != nil {
		t.Fatal("cannot make the files")
	}
	pipe, _ := unix.Open(dir+"/pipe", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	defer unix.Close(pipe)
	_, _ = unix.Write(pipe, []byte(head))
	for name, want := range map[string]bool{"script": true, "text": false, "pipe": false} {
		if p := lookInto(dir+"/"+name, name); (len(p.Interpreter) > 0) != want {
			t.Errorf("%s: %+v", name, p)
		}
	}
	if left, _ := unix.Read(pipe, make([]byte, 2*len(head))); left != len(head) {
		t.Error("the pipe was drained")
	}
}
