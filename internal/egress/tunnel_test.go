package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// direct is a connection that the box meant for an address.
func (r *rig) direct(to string) *client {
	l := listen(r.t)
	c := connectTo(r.t, l.Addr().String())
	conn, err := l.Accept()
	must(r.t, err)
	r.ServeConn(conn, netip.MustParseAddrPort(to))
	return c
}

func (r *rig) byName(name, port string) *client {
	return r.direct(r.ask(name+".", dnsmessage.TypeA) + ":" + port)
}

func greet(c *net.TCPConn) {
	_, _ = io.WriteString(c, "220 hello\r\n")
	echo(c)
}

func TestStandInLeadsToItsName(t *testing.T) {
	r := newRig(t, "a.example:25", serveTCP(t, greet))
	c := r.byName("a.example", "25")
	wantNext(t, c.in, "220 hello\r\n")
	wantNext(t, c.send("ping").in, "ping")
	r.client().connect("198.18.1.1:25").want(200)
	r.wantOutside("a.example a.example", publicAddr+":25 "+publicAddr+":25")
	equal(t, "record", r.log()[0], Decision{"a.example", 25, true, "allowed by a.example:25", publicAddr, 1})
}

func TestRefusalIsToldInTheClientsProtocol(t *testing.T) {
	r := newRig(t, "a.example:25", "")
	contains(t, r.byName("a.example", "80").get("/").body(403), "cordon's network policy", "cordon run --allow a.example")
	contains(t, readAll(t, r.byName("a.example", "22").send("SSH-2.0-x\r\n").in), "--allow a.example:22")
	contains(t, readAll(t, r.direct(publicAddr+":25").in), "--allow "+publicAddr+":25")
	contains(t, tls.Client(r.byName("a.example", "443"), &tls.Config{ServerName: "a.example"}).Handshake().Error(), "access denied")
	r.wantOutside("", "")
}

func TestPermits(t *testing.T) {
	r := newRig(t, "* a.example:22", "")
	standIn := r.ask("a.example.", dnsmessage.TypeA)
	for to, want := range map[string]bool{
		standIn + ":22": true, publicAddr + ":443": true,
		standIn + ":23": false, "198.18.9.9:443": false, "10.0.0.1:80": false, ownAddr + ":80": false, publicAddr + ":0": false,
	} {
		equal(t, to, r.Permits(netip.MustParseAddrPort(to)), want)
	}
	equal(t, "records and refusals", []int{len(r.log()), len(r.Refused())}, []int{5, 5})
	r.wantOutside("", "")
}

// sink is a connection that keeps what is written, and reads from a script.
type sink struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (s *sink) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s *sink) Write(p []byte) (int, error) { return s.out.Write(p) }

// helloFor returns a real ClientHello, in records of at most size bytes.
func helloFor(name string, size int) (stream []byte) {
	s := &sink{in: new(bytes.Buffer)}
	_ = tls.Client(s, &tls.Config{ServerName: name, InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}}).Handshake()
	for part := range slices.Chunk(s.out.Bytes()[recordHeader:], size) {
		stream = append(append(stream, recordHandshake, 3, 1, byte(len(part)>>8), byte(len(part))), part...)
	}
	return stream
}

func TestServerNameMustBeTheTarget(t *testing.T) {
	const whole = 1 << 14
	endless := bytes.Repeat(append([]byte{recordHandshake, 3, 1, 4, 0, messageHello}, bytes.Repeat([]byte{0xff}, 1023)...), 32)
	for name, c := range map[string]struct {
		to      string
		first   []byte
		refusal string
	}{
		"the same":                {"a.example", helloFor("A.example", whole), ""},
		"none":                    {"a.example", helloFor("", whole), ""},
		"in pieces":               {"a.example", helloFor("a.example", 1), ""},
		"not TLS":                 {"a.example", []byte{recordHandshake, 0, 0, 0}, ""},
		"allowed, at an address":  {publicAddr, helloFor("a.example", whole), ""},
		"another":                 {"a.example", helloFor("b.example", whole), "another host, b.example"},
		"another, in pieces":      {"a.example", helloFor("c.example", 3), "another host, c.example"},
		"another, at an address":  {publicAddr, helloFor("c.example", whole), "another host"},
		"narrowed, at an address": {publicAddr, helloFor("n.example", whole), "another host"},
		"behind an alert":         {"a.example", append([]byte{recordAlert, 3, 1, 0, 2, 1, 90}, helloFor("c.example", whole)...), "malformed"},
		"unfinished":              {"a.example", helloFor("c.example", whole)[:50], "unfinished"},
		"endless":                 {"a.example", endless, "over 32 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			got := make(chan []byte, 1)
			r := newRig(t, "a.example b.example GET+n.example "+publicAddr, serveTCP(t, func(c *net.TCPConn) {
				data, _ := io.ReadAll(c)
				got <- data
			}))
			box := r.client()
			box.connect(c.to + ":443").want(200)
			_ = box.send("%s", c.first).CloseWrite()
			if c.refusal == "" {
				equal(t, "the server read", <-got, c.first)
				return
			}
			equal(t, "bytes that the server read", len(<-got), 0)
			contains(t, r.Refused()[0].Reason, c.refusal)
		})
	}
}

func TestSlowHelloIsCut(t *testing.T) {
	r := newRig(t, "a.example", serveTCP(t, echo), func(r *rig) { r.headerTimeout = 10 * time.Millisecond })
	equal(t, "the alert", readAll(t, r.byName("a.example", "443").send("\x16").in), "\x15\x03\x03\x00\x02\x02\x31")
}

// Where crypto/tls finds a name, so does the gateway, or else it refuses. The
// exception is a record of no known version, which is taken for another protocol.
func FuzzHello(f *testing.F) {
	f.Add(helloFor("a.example", 1<<14))
	f.Add(helloFor("a.example", 100))
	f.Add(helloFor("", 1<<14))
	f.Fuzz(func(t *testing.T, stream []byte) {
		name, err := readServerName(func(n int) ([]byte, error) {
			if n > maxHello {
				t.Fatalf("asked for %d bytes", n)
			}
			if n > len(stream) {
				return stream, io.EOF
			}
			return stream[:n], nil
		})
		_ = tls.Server(&sink{in: bytes.NewReader(stream)}, &tls.Config{GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
			if err == nil && name != h.ServerName || errors.Is(err, errNotTLS) && stream[1] == 3 {
				t.Errorf("read %q, %v; crypto/tls reads %q", name, err, h.ServerName)
			}
			return nil, io.EOF
		}}).Handshake()
	})
}

func TestForward(t *testing.T) {
	r, l, server := newRig(t, "", ""), listen(t), make(chan string, 1)
	served := make(chan error)
	go func() {
		served <- r.Forward(l, "port \x1b80", func(context.Context) (net.Conn, error) { return net.Dial("tcp", <-server) })
	}()
	server <- serveTCP(t, greet)
	c := connectTo(t, l.Addr().String())
	wantNext(t, c.in, "220 hello\r\n")
	must(t, c.send("ping").CloseWrite())
	equal(t, "after a half-close", readAll(t, c.in), "ping")

	down := connectTo(t, l.Addr().String())
	server <- "no address"
	down.wantEnd()
	server <- serveTCP(t, greet)
	open := connectTo(t, l.Addr().String())
	wantNext(t, open.in, "220")
	must(t, r.Close())
	must(t, <-served)
	open.wantEnd()
	equal(t, "log", r.log(), slices.Repeat([]Decision{{`port \x1b80`, 0, true, "forwarded", "", 1}}, 3))
}

func TestNothingIsForwardedUnrecorded(t *testing.T) {
	full := errors.New("disk full")
	r, l := newRig(t, "", "", func(r *rig) { r.recordErr = full }), listen(t)
	connectTo(t, l.Addr().String())
	err := r.Forward(l, "port", func(context.Context) (net.Conn, error) {
		t.Error("dialled")
		return nil, io.EOF
	})
	equal(t, "failure", errors.Is(err, full), true)
}
