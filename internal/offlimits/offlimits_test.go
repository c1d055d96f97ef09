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

func TestAMarkCoversOnlyItsOwnAddress(t *testing.T) {
	for at, others := range map[string][]string{"127.0.0.1:0": {"127.0.0.2", "203.0.113.77"}, "0.0.0.0:0": {"203.0.113.77"}} {
		l, err := Listen(netip.MustParseAddrPort(at))
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		for _, other := range others { // check dials nothing
			if err := check(&net.TCPAddr{IP: net.ParseIP(other), Port: l.Addr().(*net.TCPAddr).Port}); err != nil {
				t.Errorf("listening on %s, %s: %v", at, other, err)
			}
		}
	}
}
