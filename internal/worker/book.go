package worker

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/policy"
)

// Book is a client's folder in cordon's state: its own key, and workers/NAME for
// each worker that it has paired with.
type Book string

// BookIn returns the one in a state directory.
func BookIn(state string) Book { return Book(filepath.Join(state, "remote")) }

// Pairing is a worker as a client knows it.
type Pairing struct {
	Version int             `json:"version"`
	Name    policy.PeerName `json:"name"`
	Address string          `json:"address"`
	// Seen is where Address led at the pairing.
	Seen      netip.AddrPort `json:"seen"`
	Key       Key            `json:"key"`
	PlainHTTP bool           `json:"plain_http,omitempty"`
	Paired    time.Time      `json:"paired"`
}

func (b Book) path(name policy.PeerName) string {
	return filepath.Join(string(b), "workers", string(name)+suffix)
}

// Workers lists them by name.
func (b Book) Workers() ([]Pairing, error) {
	return loadAll[Pairing](filepath.Join(string(b), "workers"))
}

// Addresses lists where they are known to listen.
func (b Book) Addresses() (all []netip.AddrPort) {
	workers, _ := b.Workers()
	for _, w := range workers {
		literal, _ := netip.ParseAddrPort(w.Address)
		all = append(all, w.Seen, literal)
	}
	return all
}

const howToPair = "run `cordon worker invite` on the worker, and then `cordon worker pair ADDRESS CODE` here"

// Find returns the way to a worker. With no name, that is the only one.
func (b Book) Find(name policy.PeerName) (*Caller, error) {
	workers, err := b.Workers()
	var names []string
	for _, w := range workers {
		if names = append(names, string(w.Name)); w.Name == name || name == "" && len(workers) == 1 && err == nil {
			id, err := readIdentity(string(b))
			if errors.Is(err, fs.ErrNotExist) {
				err = fault.New("this client's key is missing: %w", err).Hint(howToPair)
			}
			return &Caller{w, id}, err
		}
	}
	switch {
	case err != nil:
		return nil, err
	case len(workers) == 0 && name == "":
		return nil, fault.New("no worker is paired").Hint(howToPair)
	case name == "":
		return nil, fault.Usage("%d workers are paired, and none is chosen", len(workers)).Hint("give --worker, or set remote.worker, to one of: %s", strings.Join(names, ", "))
	}
	return nil, fault.Usage("no worker called %s is paired", name).Hint("`cordon worker ls` lists those that are; for another, " + howToPair)
}

// Forget removes a pairing. The worker is not told.
func (b Book) Forget(name policy.PeerName) error {
	err := os.Remove(b.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Usage("no worker called %s is paired", name).Hint("`cordon worker ls` lists those that are")
	}
	return err
}

// Pair uses a code. Of w it takes Address, PlainHTTP and any Name.
func (b Book) Pair(ctx context.Context, w Pairing, code Code) (_ Pairing, err error) {
	if err := w.complete(); err != nil {
		return w, err
	}
	w.Version, w.Key, w.Paired = format, code.Key, now()
	if old, err := load[Pairing](b.path(w.Name)); err == nil && old.Key != w.Key {
		return w, fault.Usage("a worker with another key is already called %s", w.Name).Hint("choose another name with --name, or run `cordon worker forget %s`", w.Name)
	}
	c := Caller{Pairing: w}
	if c.id, err = makeIdentity(string(b)); err != nil {
		return w, err
	}
	conn, _, err := c.call(ctx, routePair, map[string]string{headerSecret: hex.EncodeToString(code.Secret[:])})
	if err != nil {
		return w, err
	}
	defer conn.Close()
	w.Seen = addressOf(conn)
	return w, save(b.path(w.Name), w)
}

// complete checks the address, and names the worker after its host.
func (w *Pairing) complete() error {
	address := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(w.Address)), "/")
	if strings.HasPrefix(address, "http://") && !w.PlainHTTP {
		return fault.Usage("a worker is reached over HTTPS").Hint("leave out http://; on loopback, --plain-http does without TLS")
	}
	host, port, err := net.SplitHostPort(strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://"))
	number, _ := strconv.ParseUint(port, 10, 16)
	ip, notIP := netip.ParseAddr(host)
	if err != nil || number == 0 || port != strconv.FormatUint(number, 10) || host == "" || ip.IsUnspecified() ||
		notIP != nil && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
		return fault.Usage("that is not a worker's address").Hint("give its host and its port, as build.example.com:7433")
	}
	if w.Address = net.JoinHostPort(host, port); w.PlainHTTP {
		if err := checkPlain(w.Address); err != nil {
			return err
		}
	}
	if notIP != nil {
		host, _, _ = strings.Cut(host, ".")
	}
	if w.Name == "" && w.Name.UnmarshalText([]byte(host)) != nil {
		w.Name = "worker"
	}
	return nil
}

// checkPlain wants a literal address, since a name could come to mean another machine.
func checkPlain(address string) error {
	if at, _ := netip.ParseAddrPort(address); !at.Addr().IsLoopback() {
		return fault.Usage("plain HTTP is only for a loopback address, as 127.0.0.1:7433, and %s is none", address).Hint("leave out --plain-http")
	}
	return nil
}
