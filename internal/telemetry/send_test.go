package telemetry

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func anywhere(string) error { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhatIsTriedAgain(t *testing.T) {
	for _, c := range []struct {
		answers []int
		waiting int
		failure string
	}{
		{[]int{503, 200}, 0, ""},
		{[]int{429, 502, 504}, 1, "504"},
		{[]int{400}, 0, "dropped"},
		{[]int{307}, 0, "dropped"},
	} {
		t.Run(http.StatusText(c.answers[0]), func(t *testing.T) {
			t.Parallel()
			var asked atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.answers[min(int(asked.Add(1)), len(c.answers))-1])
			}))
			defer server.Close()
			s := Spool{State: t.TempDir(), Target: server.URL}
			must(t, s.Put(sample(t)))
			_ = s.Send(t.Context(), anywhere)
			if r := s.Report(); int(asked.Load()) != len(c.answers) || r.Waiting != c.waiting || !strings.Contains(r.Error, c.failure) || c.failure == "" && r.Error != "" {
				t.Errorf("%d requests, %+v", asked.Load(), r)
			}
		})
	}
}

func TestTheSpoolIsBoundedAndForOneDestination(t *testing.T) {
	state := t.TempDir()
	old, s := Spool{State: state, Target: state + "/old"}, Spool{State: state, Target: state + "/new"}
	for range maxSpooled {
		must(t, old.Put(sample(t)))
	}
	if old.Put(sample(t)) == nil {
		t.Error("a full spool took more")
	}
	must(t, os.Chtimes(batches(old.dir())[0], time.Time{}, time.Now().Add(-maxAge-time.Hour)))
	must(t, s.Put(sample(t)))
	must(t, os.WriteFile(filepath.Join(s.dir(), "0"+batchSuffix), []byte(`{"version":1,"na`), 0o600))
	must(t, s.Send(t.Context(), anywhere))
	if got := decodeLines(read(t, s.Target)); len(got) != 2 || s.Report().Waiting != 0 || old.Report().Waiting != maxSpooled-1 {
		t.Errorf("%d events; %+v; %+v", len(got), s.Report(), old.Report())
	}
}

func TestTheFileIsBoundedAndPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "events")
	must(t, os.WriteFile(path, nil, 0o644))
	for _, line := range []string{"a\n", "b\n", "c\n", "d\n", "e\n"} {
		must(t, appendTo(path, []byte(line), 4))
		if info, _ := os.Stat(path); info.Mode() != 0o600 {
			t.Error(info.Mode())
		}
	}
	if got := string(read(t, path+".1")) + "|" + string(read(t, path)); got != "c\nd\n|e\n" {
		t.Errorf("got %q", got)
	}
	must(t, os.Symlink(path, path+".link"))
	if appendTo(path+".link", []byte("f\n"), 100) == nil {
		t.Error("a link was followed")
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add([]byte("# key\r\nAuthorization: Bearer x\r\n"))
	f.Add([]byte("no colon"))
	f.Fuzz(func(t *testing.T, data []byte) {
		header, _ := parseHeaders(data)
		var out strings.Builder
		must(t, header.Write(&out))
		lines := 0
		for _, values := range header {
			lines += len(values)
		}
		if strings.Count(out.String(), "\n") != lines {
			t.Errorf("%q is not %d headers", out.String(), lines)
		}
	})
}
