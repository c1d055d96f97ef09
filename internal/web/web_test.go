package web

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cordon/internal/journal"
	"cordon/internal/signing"
)

func TestALinkWorksOnceAndNotForLong(t *testing.T) {
	var d door
	now := time.Now()
	code := func() string { return strings.TrimPrefix(d.invite(now), "/#code=") }
	if _, ok := d.enter(code(), now.Add(linkLife)); ok {
		t.Error("an old link works")
	}
	fresh := code()
	token, ok := d.enter(fresh, now.Add(linkLife-time.Second))
	if _, twice := d.enter(fresh, now); !ok || twice {
		t.Errorf("the first use: %v; the second: %v", ok, twice)
	}
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Authorization", "Bearer "+token)
	for range mostKept {
		if !d.knows(r) {
			t.Fatal("a session was dropped early")
		}
		d.enter(code(), now)
	}
	if d.knows(r) {
		t.Error("sessions are kept without bound")
	}
}

func FuzzOrigin(f *testing.F) {
	for _, seed := range []string{"https://A.test:443/", "http://[::1]:80", "http://a:80:80", "http://u@a", "http://a?", "ftp://a", "http://a:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, given string) {
		var o, again Origin
		if o.UnmarshalText([]byte(given)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(o)); err != nil || again != o || o.host() == "" || strings.ContainsAny(o.host(), "/@?# ") {
			t.Fatalf("%q became %q, then %q: %v", given, o, again, err)
		}
	})
}

func FuzzLogQuery(f *testing.F) {
	for _, seed := range []string{"", "limit=0", "limit=1001", "after=-1", "type=a,b&denied=1&text=%ff&before=9", "x=1", "%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		if q, err := parseLogQuery(raw); err == nil && (q.limit < 1 || q.limit > mostRecords || q.after < 0 || q.before < 0) {
			t.Fatalf("%q became %+v", raw, q)
		}
	})
}

// grow adds events to the log in dir.
func grow(t testing.TB, dir string, n int, event func(i int) journal.Event) {
	log, err := journal.Open(dir, signing.Config{Own: filepath.Join(filepath.Dir(dir), "key")})
	for i := 0; i < n && err == nil; i++ {
		err = log.Append("", event(i))
	}
	if err != nil || log.Close() != nil {
		t.Fatal("cannot write the log: ", err)
	}
}

func host(i int) journal.Event { return journal.Network{Host: fmt.Sprint("h", i), Port: 443} }

func TestPagesOfAGrowingLogHoldEachRecordOnce(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	l, seq := new(timelines).of(dir), int64(1) // the header is the first
	var want []int64
	for range 10 {
		grow(t, dir, random.IntN(40), func(int) journal.Event {
			allowed := random.IntN(2) == 0
			if seq++; !allowed {
				want = append(want, seq)
			}
			return journal.Network{Host: "h", Allowed: allowed}
		})
		var got []int64
		for q, more := (logQuery{before: seq + 1, limit: 1 + random.Int64N(9), denied: true}), true; more; {
			page := l.read(q)
			for _, r := range slices.Backward(page.Records) {
				got, q.before = slices.Insert(got, 0, r.Seq), r.Seq
			}
			more = page.More
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func TestALogIsHeldInBoundsAndReadAfreshOnceReplaced(t *testing.T) {
	dir := t.TempDir()
	l := new(timelines).of(dir)
	all, _ := parseLogQuery("")
	l.room = 2000
	grow(t, dir, 99, host)
	if got := l.read(all); got.First < 80 || got.Last != 100 || int64(len(got.Records)) != got.Last-got.First+1 {
		t.Errorf("%+v", got)
	}
	for _, name := range []string{journal.LogFile, journal.SealFile} {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	l.room = maxHeld
	grow(t, dir, 1, func(int) journal.Event {
		return journal.Prompt{From: journal.FromUser, Text: "a\x1b\u202e\n" + strings.Repeat("é", maxMessage)}
	})
	got := l.read(all)
	if text := got.Records[1].Text; got.Last != 2 || !strings.HasPrefix(text, `a\x1b\u202e`+"\né") || !strings.HasSuffix(text, "more in cordon log --json)") {
		t.Errorf("%d records, and %.40q", got.Last, text)
	}
}

func BenchmarkLogOf100000(b *testing.B) {
	dir := b.TempDir()
	grow(b, dir, 100_000, host)
	held := new(timelines).of(dir)
	newest, _ := parseLogQuery("")
	search, _ := parseLogQuery("text=nowhere")
	held.read(newest)
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			new(timelines).of(dir).read(newest)
		}
	})
	for name, q := range map[string]logQuery{"newest": newest, "search": search} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				held.read(q)
			}
		})
	}
}
