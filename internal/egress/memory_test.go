package egress

import (
	"io"
	"net"
	"slices"
	"testing"
)

func TestReadsStopAtEachTLSRecord(t *testing.T) {
	near, far := net.Pipe()
	go func() {
		_, _ = io.WriteString(far, "\x17\x03\x03\x00\x03abc\x17\x03\x03\x00\x00\x17\x03")
		_, _ = io.WriteString(far, "\x03\x00\x02de")
		_ = far.Close()
	}()
	var got []string
	for c, buf := (&recordConn{Conn: near}), make([]byte, 64); ; {
		n, err := c.Read(buf)
		if err != nil {
			break
		}
		got = append(got, string(buf[:n]))
	}
	if want := []string{"\x17\x03\x03\x00\x03", "abc", "\x17\x03\x03\x00\x00", "\x17\x03", "\x03\x00\x02", "de"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
