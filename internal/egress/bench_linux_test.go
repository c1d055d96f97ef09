package egress

import (
	"io"
	"net"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		must(b, New(Config{}).Close())
	}
}

func BenchmarkDownload(b *testing.B) {
	const chunk = 1 << 20
	server := serveTCP(b, func(c *net.TCPConn) {
		_, _ = c.Read(make([]byte, 1024))
		_, err := io.WriteString(c, "HTTP/1.1 200 OK\r\nContent-Length: 1000000000000\r\n\r\n")
		for data := make([]byte, chunk); err == nil; {
			_, err = c.Write(data)
		}
	})
	for _, way := range []string{"direct", "tunnel", "plain"} {
		b.Run(way, func(b *testing.B) {
			c := connectTo(b, server)
			if way != "direct" {
				c = newRig(b, "a.example", server).client()
			}
			if way == "tunnel" {
				c.connect("a.example:80").want(200)
			}
			body, data := c.get("http://a.example/").want(200).body, make([]byte, chunk)
			b.SetBytes(chunk)
			for b.Loop() {
				_, err := io.ReadFull(body, data)
				must(b, err)
			}
			reportPeak(b)
		})
	}
}

// The peak is that of the whole process, with both ends of each connection,
// so run one case at a time, with -benchtime 1x.
func BenchmarkThousand(b *testing.B) {
	server := serveTCP(b, func(c *net.TCPConn) {
		_, _ = c.Read(make([]byte, 512))
		_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"+strings.Repeat("x", 10_000))
		echo(c)
	})
	for name, open := range map[string]func(*client){
		"tunnels": func(c *client) {
			c.connect("a.example:80").want(200)
			c.get("/").want(200)
		},
		"streams": func(c *client) { c.get("http://a.example/").want(200) },
		"headers": func(c *client) {
			c.send("GET / HTTP/1.1\r\n%s", strings.Repeat("X: "+strings.Repeat("x", 160)+"\r\n", 190))
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r := newRig(b, "a.example", server)
				for range 1000 {
					open(r.client())
				}
				r.client().get("/").want(400)
				must(b, r.Close())
			}
			reportPeak(b)
		})
	}
}

func reportPeak(b *testing.B) {
	var usage unix.Rusage
	must(b, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MB")
}
