package journal

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"cordon/internal/signing"
	"cordon/internal/testenv"
)

// TestMain doubles as a writer in another process, which does as many runs as
// it is told to.
func TestMain(m *testing.M) {
	if os.Getenv("JOURNAL_TEST_WRITER") == "" {
		os.Exit(m.Run())
	}
	var runs int
	_, err := fmt.Sscan(os.Args[3], &runs)
	fmt.Println("ready")
	for ; runs > 0 && err == nil; runs-- {
		var l *Log
		if l, err = Open(os.Args[1], signing.Config{Own: os.Args[2]}); err == nil {
			err = errors.Join(l.Append("r", Start{Dir: strings.Repeat("x", 9000)}), l.Append("r", Exit{}), l.Close())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (f fixture) startWriter(runs int) *exec.Cmd {
	cmd := exec.Command(os.Args[0], f.dir, f.key, fmt.Sprint(runs))
	cmd.Env, cmd.Stderr = []string{"JOURNAL_TEST_WRITER=1"}, os.Stderr
	stdout, err := cmd.StdoutPipe()
	f.must(err)
	f.must(cmd.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	f.must(err)
	return cmd
}

func TestProcessesShareALog(t *testing.T) {
	f := newFixture(t)
	var writers []*exec.Cmd
	for range 6 {
		writers = append(writers, f.startWriter(20))
	}
	for _, w := range writers {
		f.must(w.Wait())
	}
	if r := f.intact(); r.Records != 1+6*20*2 || r.Unattested != 0 {
		t.Fatalf("%+v", r)
	}
}

func TestGoroutinesRaceToMakeKeyAndLog(t *testing.T) {
	f := newFixture(t)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			l, err := Open(f.dir, signing.Config{Own: f.key})
			if err != nil {
				t.Error(err)
				return
			}
			var sharing sync.WaitGroup
			errs := make([]error, 4)
			for i := range errs {
				sharing.Go(func() { errs[i] = l.Append("r", Network{}) })
			}
			sharing.Wait()
			if err := errors.Join(errors.Join(errs...), l.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if r := f.intact(); r.Records != 1+8*4 || r.Unattested != 0 {
		t.Fatalf("%+v", r)
	}
	if names, _ := filepath.Glob(filepath.Join(filepath.Dir(f.key), "*")); len(names) != 2 {
		t.Errorf("beside the key: %v", names)
	}
}

func TestKilledWriters(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 15 {
		f := newFixture(t)
		for range 3 {
			w := f.startWriter(1 << 30)
			time.Sleep(time.Duration(random.IntN(6000)) * time.Microsecond)
			f.must(w.Process.Kill())
			if err := w.Wait(); w.ProcessState.Exited() {
				t.Fatalf("the writer failed by itself: %v", err)
			}
		}
		f.run("after")
		f.intact()
	}
}

func TestFirstRunDiesAtEveryByte(t *testing.T) {
	first := newFixture(t)
	l := first.open()
	first.must(l.Append("a", Start{}))
	first.die(l)
	log, seal := first.read(LogFile), first.read(SealFile)

	f := first.sibling()
	f.write(LogFile, nil)
	f.run("with no seal yet")
	f.write(LogFile, nil)
	f.write(SealFile, nil)
	f.run("with an empty seal")
	for size := range len(log) + 1 {
		f.write(LogFile, log[:size])
		f.write(SealFile, seal)
		f.must(f.open().Close())
		whole := bytes.Count(log[:size], []byte("\n"))
		want := Recover{Unattested: int64(whole), TornBytes: size - bytes.LastIndexByte(log[:size], '\n') - 1}
		events := f.events()
		got, _ := events[len(events)-1].(Recover)
		if got.TornSHA256 = ""; got != want || f.intact().Unattested != want.Unattested {
			t.Fatalf("cut at %d: got %+v, want %+v", size, got, want)
		}
	}
}

func TestLiveWriterIsNotACrash(t *testing.T) {
	f := newFixture(t)
	f.run("a")
	l := f.open()
	f.must(l.Append("b", Start{}))
	if r := f.intact(); r.Pending != 1 {
		t.Fatalf("while it lives: %+v", r)
	}
	f.run("c")
	f.must(l.Append("b", Network{}))
	f.die(l)
	if p := f.verify().Problem; p == nil || p.Record != 9 {
		t.Fatalf("once it is dead: %+v", p)
	}
	f.run("d")
	if got := f.intact().Stretches; !slices.Equal(got, []Stretch{{9, 9}}) {
		t.Fatalf("unattested: %v", got)
	}
}

func TestLineTornBesideALiveWriter(t *testing.T) {
	f := newFixture(t)
	l := f.open()
	f.write(LogFile, append(f.read(LogFile), `{"seq":2,`+strings.Repeat("x", 4991)...))
	f.must(l.Append("a", Exit{}))
	f.must(l.Close())
	f.intact()
	if got, _ := f.events()[1].(Recover); got.TornBytes != 5000 {
		t.Fatalf("%+v", got)
	}
}

func TestFullDiskStillSeals(t *testing.T) {
	disk, _ := testenv.Mount(t, "tmpfs", "size=1m")
	f := newFixture(t)
	f.dir = filepath.Join(disk, "log")
	l := f.open()
	f.must(l.Append("a", Start{}))
	if err := os.WriteFile(filepath.Join(disk, "filler"), make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	var err error
	for err == nil {
		err = l.Append("a", Network{Host: "example.test"})
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	f.must(l.Append("a", Exit{Code: 1}))
	f.must(l.Append("", Discard{Paths: slices.Repeat([]string{strings.Repeat("x", 200)}, 5000)}))
	f.must(l.Close())
	f.intact()

	for _, dir := range []string{f.dir, filepath.Join(disk, "new")} {
		if _, err := Open(dir, signing.Config{Own: f.key}); err == nil || !strings.Contains(err.Error(), "cannot reserve") {
			t.Errorf("Open on a full disk: %v", err)
		}
	}
	f.must(os.Remove(filepath.Join(disk, "filler")))
	f.run("b")
	f.intact()
}
