// Package mcp serves one box to a model, by the Model Context Protocol on stdio.
//
// It speaks both eras of the protocol: the revisions that begin with initialize,
// and the one in which each request names its version. The official SDK is used
// only in tests, since linking it would slow the start of every run.
package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	// MostMessageBytes bounds one line from the client.
	MostMessageBytes = 1 << 20
	// MostCalls bounds the tool calls that await their answer.
	MostCalls = 64
)

// Server answers one client.
type Server struct {
	Box Box
	// Version is cordon's, and Instructions tell the model what the box is like.
	Version, Instructions string

	life context.Context
	work sync.WaitGroup // all that may have a command under way
	jobs jobs
	// agreed is the version of the handshake, if there has been one. Only the
	// reader touches it.
	agreed string

	mu     sync.Mutex
	calls  map[string]context.CancelFunc // by the request's id
	closed bool
}

// Serve answers the client until its input ends, its output fails or ctx ends.
// It then ends every command that is under way.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	life, end := context.WithCancelCause(ctx)
	s.life, s.calls = life, map[string]context.CancelFunc{}
	var writing sync.Mutex
	send := func(message []byte) {
		writing.Lock()
		defer writing.Unlock()
		if message == nil {
			return
		}
		if _, err := out.Write(append(message, '\n')); err != nil {
			end(fmt.Errorf("writing to the client: %w", err))
		}
	}
	go func() { end(s.read(in, send)) }()
	<-life.Done()
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.work.Wait()
	if err := context.Cause(life); ctx.Err() == nil && !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// A reply is called once for each message, with nil if that gets no answer.
type reply func(message []byte)

func (s *Server) read(in io.Reader, send reply) error {
	lines := bufio.NewReaderSize(in, MostMessageBytes+1)
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			send(failure(nil, errorf(codeInvalidRequest, "a message may have at most %d bytes", MostMessageBytes)))
			for line = nil; errors.Is(err, bufio.ErrBufferFull); {
				_, err = lines.ReadSlice('\n')
			}
		}
		switch line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); {
		case len(line) == 0:
		case !json.Valid(line):
			send(failure(nil, errorf(codeParse, "that line is not JSON; send one message a line")))
		case line[0] == '[':
			s.batch(line, send)
		default:
			s.handle(line, send)
		}
		if err != nil {
			return err
		}
	}
}

// batch answers a list of messages, which one revision allows.
func (s *Server) batch(line []byte, send reply) {
	var messages []json.RawMessage
	if s.agreed != batchingVersion || json.Unmarshal(line, &messages) != nil || len(messages) == 0 || len(messages) > MostCalls {
		send(failure(nil, errorf(codeInvalidRequest, "a batch needs protocol version %s, and 1 to %d messages", batchingVersion, MostCalls)))
		return
	}
	var mu sync.Mutex
	var answers [][]byte
	left := len(messages)
	for _, message := range messages {
		s.handle(message, func(answer []byte) {
			mu.Lock()
			defer mu.Unlock()
			if answer != nil {
				answers = append(answers, answer)
			}
			if left--; left == 0 && len(answers) > 0 {
				send(fmt.Appendf(nil, "[%s]", bytes.Join(answers, []byte(","))))
			}
		})
	}
}

// begin answers a request in the background, unless the client cancels it.
func (s *Server) begin(id json.RawMessage, send reply, answer func(context.Context) []byte) *rpcError {
	key := idKey(id)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return errorf(codeInternal, "the server is ending")
	case s.calls[key] != nil:
		return errorf(codeInvalidRequest, "a request with this id is still under way")
	case len(s.calls) >= MostCalls:
		return errorf(codeInvalidRequest, "%d calls are under way, which is the limit", MostCalls)
	}
	ctx, cancel := context.WithCancel(s.life)
	s.calls[key] = cancel
	s.work.Add(1)
	go func() {
		defer cancel()
		message := answer(ctx)
		s.mu.Lock()
		delete(s.calls, key)
		s.mu.Unlock()
		if ctx.Err() != nil {
			message = nil
		}
		s.work.Done() // a client that does not read must not keep the server alive
		send(message)
	}()
	return nil
}

func (s *Server) cancel(id json.RawMessage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.calls[idKey(id)]; cancel != nil {
		cancel()
	}
}
