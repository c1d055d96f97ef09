//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"testing"
)

func TestDropNetwork(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		s := askingSite(w, patient, askUnlisted)
		run := w.start(tryURL+`all() { try $URL; (`+unproxied+`try $URL); try http://other.test:`+s.port+`; try http://127.0.0.1:`+s.port+`; }
			echo ready; all; echo -
			cordon drop network SITE.test; all; echo -
			cordon drop network; cordon allow `+s.host+` || true; all; echo dropped
			read x; all; echo allowed; read x; all`,
			s.allowed("--resolve", "other.test=127.0.0.1", "--allow", "other.test:*", "--host-port", s.port)...)
		const yes, no = "served\n", "refused\n"
		upTo := func(end, want string) {
			t.Helper()
			got := ""
			for line := ""; line != end+"\n"; {
				got += line
				var err error
				line, err = run.stdout.ReadString('\n')
				must(t, err)
			}
			if got != want {
				t.Fatalf("before %q: got %q, want %q", end, got, want)
			}
		}
		upTo("-", yes+yes+yes+yes)
		upTo("-", no+no+yes+yes)
		upTo("dropped", no+no+no+no)
		s.wantRequests(t, 6)
		w.cordon("allow", s.host).ok()
		_, _ = fmt.Fprintln(run.stdin)
		upTo("allowed", yes+yes+no+no)
		w.cordon("approve").ok().shows("network, except " + s.host)
		w.cordon("approve", w.waitingNow().Drops[1].ID).ok().says("gave back")
		run.finish().ok().prints(yes + yes + yes + yes).says("given it up")
		if drops := w.accessRecords("drop"); len(drops) != 3 {
			t.Errorf("the log has %d drop records, want 3", len(drops))
		}
	})
}

func TestDropClosesOpenConnections(t *testing.T) {
	w := inWorld(t, "curl")
	ended, release := make(chan string, 4), make(chan struct{})
	s := w.servePlainSite(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(rw, "open")
		_ = http.NewResponseController(rw).Flush()
		select {
		case <-r.Context().Done():
			ended <- r.Host
		case <-release:
			fmt.Fprintln(rw, "whole")
		}
	}))
	run := w.start(`hold() { curl -sN "$@" || echo cut; }
		hold $URL & hold -p $URL & (`+unproxied+`hold $URL) & hold http://other.test:`+s.port+` &
		echo ready; read x; cordon drop network site.test; wait`,
		s.allowed("--resolve", "other.test=127.0.0.1", "--allow", "other.test:*")...)
	eventually(t, "four requests", func() bool { return s.requests.Load() == 4 })
	_, _ = fmt.Fprintln(run.stdin)
	eventually(t, "three of them ended", func() bool { return len(ended) >= 3 })
	for range 3 {
		if run.await("cut"); <-ended != s.host {
			t.Error("another host was cut")
		}
	}
	close(release)
	run.wait().ok().shows("whole")
}

func TestDropSecret(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	s := w.keyServer()
	w.setenv("KEY", realValue)
	w.setenv("SHOWN", "another-value-5d2c8e")
	run := w.start(curlKey+s.api+`; cordon drop secret KYE || cordon drop secret SHOWN || cordon drop secret KEY
		`+curlKey+s.api+`; curl -sS `+s.api+`; echo ready; read x; `+curlKey+s.api, append(s.bound("KEY@api.example.com"), "--expose", "SHOWN")...)
	s.got(t, "api:real", "api:")
	w.cordon("approve", w.waitingNow().Drops[0].ID).ok()
	run.finish().ok().says("no secret called KYE", "cannot be taken back", "given up the secret KEY")
	s.got(t, "api:real")
}

func TestDropRefusesBadUsage(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	w.cordon("drop", "network").exits(1).says("only inside a box")
	w.box(`for args in "" apply secret exec "network http://a.test" "network a..b"; do cordon drop $args || echo $?; done
		cordon drop network "" || echo $?`).ok().prints("2\n2\n2\n2\n2\n2\n2\n")
	w.wantTrail()
}
