package worker

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"cordon/internal/fault"
	"cordon/internal/link"
	"cordon/internal/offlimits"
	"cordon/internal/policy"
	"cordon/internal/text"
	"cordon/internal/wire"
)

// How long a worker has to take a connection, and then to answer on it.
const (
	connecting = 10 * time.Second
	answering  = 30 * time.Second
)

// Caller is a client's way to one worker.
type Caller struct {
	Pairing
	id identity
}

// refused is an answer, where other errors are the lack of one.
type refused struct{ error }

func (r refused) Unwrap() error { return r.error }

var errWrongKey = errors.New("it does not have the key that is pinned for it")

// call makes one request, and returns its connection.
func (c *Caller) call(ctx context.Context, route string, headers map[string]string) (conn net.Conn, reply Reply, err error) {
	if c.PlainHTTP {
		if err := checkPlain(c.Address); err != nil {
			return nil, reply, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, answering)
	defer cancel()
	raw, err := (&net.Dialer{Timeout: connecting}).DialContext(ctx, "tcp", c.Address)
	if err == nil {
		offlimits.Shun(addressOf(raw))
		stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
		if conn, err = c.secure(raw); err == nil {
			reply, err = c.exchange(conn, route, headers)
		}
		if !stop() {
			err = errors.New("it has not answered in time")
		}
		if err == nil {
			return conn, reply, nil
		}
		_ = raw.Close()
	}
	if _, ok := errors.AsType[refused](err); ok {
		return nil, reply, err
	}
	if errors.Is(err, errWrongKey) {
		return nil, reply, fault.New("what answers at %s is not worker %s: %w", c.Address, c.Name, err).
			Hint("check the address; if the worker has a new key, run `cordon worker forget %s` and pair again", c.Name)
	}
	return nil, reply, fault.New("cannot reach worker %s at %s: %s", c.Name, c.Address, printable(err.Error())).
		Hint("check that `cordon worker` runs there, and that both sides or neither use --plain-http")
}

func (c *Caller) secure(raw net.Conn) (net.Conn, error) {
	if c.PlainHTTP {
		return raw, nil
	}
	config, err := c.id.tls()
	if err != nil {
		return nil, err
	}
	config.InsecureSkipVerify = true // the pin takes the place of a chain and a name
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if key, err := keyOf(state); err != nil || key != c.Key {
			return errWrongKey
		}
		return nil
	}
	conn := tls.Client(raw, config)
	return conn, conn.Handshake()
}

func (c *Caller) request(route string) *http.Request {
	return &http.Request{Method: http.MethodPost, URL: &url.URL{Host: c.Address, Path: route}, Header: http.Header{}}
}

func (c *Caller) exchange(conn net.Conn, route string, headers map[string]string) (Reply, error) {
	request := c.request(route)
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	want := http.StatusOK
	if route == routeOpen || route == routeResume {
		want = http.StatusSwitchingProtocols
		request.Header.Set("Connection", "Upgrade")
		request.Header.Set("Upgrade", upgrade)
	}
	if c.PlainHTTP {
		signed, err := c.signIn(conn)
		if err != nil {
			return Reply{}, err
		}
		request.Header.Set(headerClient, signed)
	}
	if err := request.Write(conn); err != nil {
		return Reply{}, err
	}
	return c.hear(conn, want)
}

// readAnswer loses no byte of a link in its buffer, since the far side speaks second.
func readAnswer(conn io.Reader) (*http.Response, error) {
	return http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaders)), nil)
}

func (c *Caller) hear(conn io.Reader, want int) (reply Reply, err error) {
	response, err := readAnswer(conn) //nolint:bodyclose // it has none, and the connection lives on
	if err != nil {
		return reply, err
	}
	said := []byte(response.Header.Get(headerReply))
	var why refusal
	switch {
	case len(said) == 0:
		return reply, errors.New("the answer is not a worker's: status " + strconv.Itoa(response.StatusCode))
	case response.StatusCode != want && json.Unmarshal(said, &why) == nil:
		return reply, refused{fault.New("worker %s refuses: %s", c.Name, printable(why.Error)).Hint("%s", printable(why.Hint))}
	case response.StatusCode != want, json.Unmarshal(said, &reply) != nil, reply.Backend != policy.Native && reply.Backend != policy.VM:
		return reply, errors.New("its answer makes no sense")
	}
	return reply, nil
}

func printable(s string) string { return text.Escape(s[:min(len(s), 500)]) }

// Status asks the worker how it stands.
func (c *Caller) Status(ctx context.Context) (Reply, error) {
	conn, reply, err := c.call(ctx, routeStatus, nil)
	if err != nil {
		return reply, err
	}
	_ = conn.Close()
	if reply.Wire != wire.Version {
		return reply, fault.New("worker %s runs another version of cordon", c.Name).Hint(sameVersion)
	}
	return reply, nil
}

const sameVersion = "install the same version on both machines"

// Line is a link to a worker, whose far end is a carry.Host.
type Line struct {
	*link.Link
	// Backend is the one that the worker says it will use.
	Backend policy.BackendName

	caller     *Caller
	box, nonce string
}

// Open makes a link. What the worker asserts on it is bound to the box's name.
func (c *Caller) Open(box policy.BoxName, lease time.Duration) (*Line, error) {
	l := &Line{caller: c, box: string(box), nonce: rand.Text()}
	first, reply, err := c.call(context.Background(), routeOpen, map[string]string{headerBox: l.box, headerNonce: l.nonce, headerWire: strconv.Itoa(wire.Version)})
	if err != nil {
		return nil, err
	}
	l.Backend = reply.Backend
	l.Link = link.Dial(first, func(ctx context.Context) (io.ReadWriteCloser, error) {
		conn, _, err := c.call(ctx, routeResume, map[string]string{headerToken: reply.Token})
		if _, final := errors.AsType[refused](err); final {
			return nil, link.Final(err)
		}
		return conn, err
	}, lease)
	return l, nil
}
