package egress

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		must(b, New(Config{}).Close())
	}
}

// The peak is that of the whole process, with the clients, so run this alone.
func BenchmarkThousandUnfinishedHeaders(b *testing.B) {
	for b.Loop() {
		r := newRig(b, "", "")
		for range 1000 {
			r.client().send("GET / HTTP/1.1\r\n%s", strings.Repeat("X: "+strings.Repeat("x", 160)+"\r\n", 190))
		}
		r.client().get("/").want(400)
		must(b, r.Close())
	}
	var usage unix.Rusage
	must(b, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MB")
}
