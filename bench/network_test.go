//go:build linux

package bench

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// loadRig is a project with the load client in it, and servers on loopback.
type loadRig struct {
	*scaleProject
	servers map[string]*httptest.Server // by protocol: http, tls or h2
}

func newLoadRig(b *testing.B) *loadRig {
	r := &loadRig{newScaleProject(b), map[string]*httptest.Server{}}
	for _, protocol := range []string{"http", "tls", "h2"} {
		s := httptest.NewUnstartedServer(http.HandlerFunc(serveBytes))
		if s.EnableHTTP2 = protocol == "h2"; protocol == "http" {
			s.Start()
		} else {
			s.StartTLS() // with one certificate for all, for example.com
		}
		b.Cleanup(s.Close)
		r.servers[protocol] = s
	}
	if out, err := exec.Command("go", "build", "-o", r.dir+"/load", "./testdata/load").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	r.check(os.WriteFile(r.dir+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.servers["tls"].Certificate().Raw}), 0o600))
	r.env = append(r.env, "TOKEN=a-made-up-token-0123456789", "SSL_CERT_FILE="+r.dir+"/ca.pem")
	return r
}

func (r *loadRig) check(err error) {
	r.b.Helper()
	if err != nil {
		r.b.Fatal(err)
	}
}

var filler [256 << 10]byte

// serveBytes sends as many bytes as the path says, and keeps the response open.
func serveBytes(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.Atoi(r.URL.Path[1:])
	w.Header().Set("Content-Length", strconv.Itoa(size+1))
	for ; size > 0; size -= len(filler) {
		if _, err := w.Write(filler[:min(size, len(filler))]); err != nil {
			return
		}
	}
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

// A loadWay is one way for the client to reach a server.
type loadWay struct {
	name, client, server string
	host                 bool // with no box
	secret               bool
}

var (
	onHost      = loadWay{name: "host", client: "plain", server: "http", host: true}
	onHostTLS   = loadWay{name: "host-tls", client: "plain", server: "tls", host: true}
	byConnect   = loadWay{name: "connect", client: "connect", server: "http"}
	byStandIn   = loadWay{name: "stand-in", client: "plain", server: "http"}
	byURL       = loadWay{name: "url", client: "url", server: "http"}
	byTunnelTLS = loadWay{name: "connect-tls", client: "connect", server: "tls"}
	byOpenedTLS = loadWay{name: "opened", client: "plain", server: "tls", secret: true}
	fromH2      = loadWay{name: "opened-h2-client", client: "h2", server: "tls", secret: true}
	toH2        = loadWay{name: "opened-h2-server", client: "plain", server: "h2", secret: true}
)

// run returns the client's own time, and the supervisor's peak resident memory.
func (r *loadRig) run(task string, way loadWay, count int) cost {
	server, scheme := r.servers[way.server], "https://"
	if way.server == "http" {
		scheme = "http://"
	}
	args := []string{"./load", task, way.client, strconv.Itoa(count), server.URL}
	if !way.host {
		host := fmt.Sprint("example.com:", server.Listener.Addr().(*net.TCPAddr).Port)
		args[4] = scheme + host
		box := []string{"../bin/cordon", "run", "-q", "--allow", host, "--resolve", "example.com=127.0.0.1"}
		if way.secret {
			box = append(box, "--secret", "TOKEN@example.com")
		}
		args = slices.Concat(box, []string{"--"}, args)
	}
	cmd := exec.Command(args[0], args[1:]...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = r.dir, r.env, &stderr
	stdin, err := cmd.StdinPipe()
	r.check(err)
	stdout, err := cmd.StdoutPipe()
	r.check(err)
	r.check(cmd.Start())

	var seconds, kb float64
	_, scanErr := fmt.Fscan(stdout, &seconds)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	_ = stdin.Close()
	if err := cmd.Wait(); err != nil || scanErr != nil {
		r.b.Fatalf("%q: %v, %v: %s", args, err, scanErr, &stderr)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &kb)
	r.check(err)
	return cost{ms: seconds * 1000, mb: kb / 1024}
}

// Each round takes every way in turn, so that other work slows them alike.
func BenchmarkNetworkThroughput(b *testing.B) {
	const size = 1e9
	r, rates := newLoadRig(b), map[string][]float64{}
	for b.Loop() {
		for range 5 {
			for _, way := range []loadWay{onHost, byConnect, byStandIn, byURL, onHostTLS, byTunnelTLS, byOpenedTLS} {
				rates[way.name] = append(rates[way.name], size/1000/r.run("download", way, size).ms)
			}
		}
	}
	for name, all := range rates {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2], name+"-MB/s")
	}
	b.ReportMetric(0, "ns/op")
}

func reportPeaks(b *testing.B, task string, count int, ways ...loadWay) {
	r := newLoadRig(b)
	for b.Loop() {
		for _, way := range ways {
			b.ReportMetric(r.run(task, way, count).mb, way.name+"-MB")
		}
	}
	b.ReportMetric(0, "ns/op")
}

func BenchmarkNetworkDownload5GB(b *testing.B) {
	reportPeaks(b, "download", 5e9, byConnect, byURL, byOpenedTLS)
}

func BenchmarkNetwork1000Connections(b *testing.B) {
	reportPeaks(b, "hold", 1000, byConnect, byStandIn, byURL, byOpenedTLS, fromH2, toH2)
}

func BenchmarkNetworkFlood(b *testing.B) {
	const names = 20_000
	for name, way := range map[string]loadWay{"connect": byConnect, "dns": byStandIn} {
		b.Run(name, func(b *testing.B) {
			r := newLoadRig(b)
			for b.Loop() {
				c := r.run("flood", way, names)
				b.ReportMetric(names/c.ms*1000, "refusals/s")
				b.ReportMetric(c.mb, "MB")
			}
			logs, _ := filepath.Glob(r.dir + "/../home/.local/state/cordon/boxes/*/default/log.jsonl")
			info, err := os.Stat(strings.Join(logs, " "))
			r.check(err)
			b.ReportMetric(float64(info.Size())/1000/float64(b.N), "log-kB")
			b.ReportMetric(0, "ns/op")
		})
	}
}
