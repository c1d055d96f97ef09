package offlimits

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"
)

func TestEverySpellingOfAMarkedAddressIsRefused(t *testing.T) {
	for at, hosts := range map[string][]string{
		"127.0.0.1:0": {"127.0.0.1", "0.0.0.0", "[::ffff:127.0.0.1]"},
		"0.0.0.0:0":   {"127.0.0.1", "127.8.9.10"},
	} {
		l, err := Listen(netip.MustParseAddrPort(at))
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		for _, host := range hosts {
			address := fmt.Sprint(host, ":", l.Addr().(*net.TCPAddr).Port)
			control, err := net.Dial("tcp", address)
			if err != nil {
				t.Fatal(err)
			}
			_ = control.Close()
			if _, err := Dial(t.Context(), "tcp", address); !errors.Is(err, ErrRefused) {
				t.Errorf("listening on %s, dialling %s: %v", at, address, err)
			}
		}
	}
}

func tcp(ip string, port int) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip), Port: port} }

// These dial nothing.
func TestAMarkCoversOnlyThisMachinesAddresses(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")}
	for _, c := range []struct {
		listen, from, to string
		want             error
	}{
		{"127.0.0.1:0", "127.0.0.1", "127.0.0.2", nil},
		{"127.0.0.1:0", "192.0.2.1", "192.0.2.1", nil},
		{"0.0.0.0:0", "192.0.2.1", "203.0.113.77", nil},
		{"0.0.0.0:0", "192.0.2.1", "192.0.2.2", ErrRefused},
		{"0.0.0.0:0", "198.51.100.1", "198.51.100.1", ErrRefused},
	} {
		l, err := Listen(netip.MustParseAddrPort(c.listen))
		if err != nil {
			t.Fatal(err)
		}
		if err := check(tcp(c.from, 1), tcp(c.to, l.Addr().(*net.TCPAddr).Port), own); !errors.Is(err, c.want) {
			t.Errorf("%+v: %v", c, err)
		}
		_ = l.Close()
	}
}

func TestAnotherMachineCostsNothing(t *testing.T) {
	near, far := tcp("192.0.2.1", 1), tcp("203.0.113.77", 443)
	if n := testing.AllocsPerRun(100, func() { _ = check(near, far, nil) }); n > 0 {
		t.Errorf("%v allocations, so a mark was looked for", n)
	}
}

func BenchmarkCheck(b *testing.B) {
	near := tcp("192.0.2.1", 1)
	for name, far := range map[string]net.Addr{"elsewhere": tcp("203.0.113.77", 443), "here": tcp("127.0.0.1", 1)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_ = check(near, far, nil)
			}
		})
	}
}
