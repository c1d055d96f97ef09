package kubernetes

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"cordon/internal/backend/hosttool"
	"cordon/internal/fault"
	"cordon/internal/link"
)

// podGone is the error of a link whose pod has ended.
type podGone struct{ error }

func (g podGone) Unwrap() error { return g.error }

// dial returns a new line to the steward. ctx bounds only its first connection.
func (j *job) dial(ctx context.Context, lease time.Duration) (*link.Link, error) {
	r := request{Kind: wantLine}
	_, _ = rand.Read(r.Line[:])
	first, err := j.connect(ctx, r)
	for tries := 1; err != nil; tries++ {
		// The pod's status lags, and so may a node that has just joined.
		if cause := j.hopeless(ctx, err); cause != nil {
			return nil, cause
		}
		if tries == 20 || !pause(ctx, min(time.Duration(tries)*100*time.Millisecond, time.Second)) {
			return nil, err
		}
		first, err = j.connect(ctx, r)
	}
	return link.Dial(first, func(ctx context.Context) (io.ReadWriteCloser, error) {
		ctx, cancel := context.WithTimeout(ctx, max(lease/4, 15*time.Second))
		defer cancel()
		conn, err := j.connect(ctx, r)
		if err == nil {
			return conn, nil
		}
		// A refusal may pass, as when a login is renewed within the lease.
		if cause := j.hopeless(ctx, err); cause != nil && !errors.Is(cause, errRefused) {
			return nil, link.Final(cause)
		}
		return nil, err
	}, lease), nil
}

// hopeless says why another try would fail too, if it would.
func (j *job) hopeless(ctx context.Context, failure error) error {
	if errors.Is(failure, errStranger) || errors.Is(failure, errRefused) {
		return failure
	}
	if s, err := j.look(ctx); err == nil && j.ended(s) != nil {
		return podGone{j.ended(s)}
	}
	return nil
}

// connect makes one connection, which outlasts ctx.
func (j *job) connect(ctx context.Context, r request) (io.ReadWriteCloser, error) {
	config, err := secure(j.key(), &j.Steward)
	if err != nil {
		return nil, err
	}
	relay, err := j.exec()
	if err != nil {
		return nil, err
	}
	conn := tls.Client(relay, config)
	if err = conn.HandshakeContext(ctx); err == nil {
		err = binary.Write(conn, binary.BigEndian, r)
	}
	if err == nil {
		return secured{conn, relay}, nil
	}
	if ctx.Err() == nil && !errors.Is(err, errStranger) {
		relay.finish()
	}
	_ = relay.Close()
	if errors.Is(err, errStranger) {
		return nil, fault.New("%w", err).Hint("something else answers in the pod of Job %s; see who else may exec in the namespace %s", j.name, j.Namespace)
	}
	return nil, j.explain(relay.complaint.or(err))
}

// secured closes at once: the link above it has its own goodbye.
type secured struct {
	io.ReadWriter
	io.Closer
}

// execution is one `kubectl exec` of the relay, as a net.Conn for TLS.
type execution struct {
	in, out   *os.File
	kill      context.CancelFunc
	ended     chan struct{}
	complaint capped // to be read once it has ended
}

func (j *job) exec() (*execution, error) {
	ctx, kill := context.WithCancel(context.Background())
	e := &execution{kill: kill, ended: make(chan struct{}), complaint: capped{most: maxComplaint}}
	cmd := j.command(ctx, "exec", "--stdin", "--container="+containerName, j.Pod, "--", program, relayArg)
	cmd.Stderr = &e.complaint
	var err error
	if e.in, e.out, err = hosttool.StartPiped(cmd); err != nil {
		kill()
		return nil, err
	}
	go func() {
		defer close(e.ended)
		_ = cmd.Wait() // its streams and its complaint say it all
	}()
	return e, nil
}

func (e *execution) Read(p []byte) (int, error)  { return e.out.Read(p) }
func (e *execution) Write(p []byte) (int, error) { return e.in.Write(p) }

// finish gives kubectl a moment to say why it is ending.
func (e *execution) finish() {
	_ = e.in.Close()
	select {
	case <-e.ended:
	case <-time.After(2 * time.Second):
	}
}

// Close returns when kubectl has ended.
func (e *execution) Close() error {
	_, _ = e.in.Close(), e.out.Close()
	e.kill()
	<-e.ended
	return nil
}

func (*execution) LocalAddr() net.Addr  { return &net.UnixAddr{} }
func (*execution) RemoteAddr() net.Addr { return &net.UnixAddr{} }

func (e *execution) SetReadDeadline(t time.Time) error  { return e.out.SetReadDeadline(t) }
func (e *execution) SetWriteDeadline(t time.Time) error { return e.in.SetWriteDeadline(t) }
func (e *execution) SetDeadline(t time.Time) error {
	return errors.Join(e.SetReadDeadline(t), e.SetWriteDeadline(t))
}
