package web

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/sys/unix"
)

// ErrNotRunning says that the state directory has no server.
var ErrNotRunning = errors.New("cordon serve is not running")

// NewLink asks the server of a state directory for a one-time link. It is empty
// if that server has only its socket.
func NewLink(state string) (string, error) {
	var link linkJSON
	err := withFolder(state, func(dir *os.File) error { return call(dir, http.MethodPost, "/v1/links", &link) })
	return link.URL, err
}

// Stop ends the server of a state directory, and waits until it and its agents have gone.
func Stop(state string) error {
	return withFolder(state, func(dir *os.File) error {
		if err := call(dir, http.MethodDelete, "/v1/server", new(struct{})); err != nil {
			return err
		}
		return unix.Flock(int(dir.Fd()), unix.LOCK_SH)
	})
}

func withFolder(state string, do func(dir *os.File) error) error {
	dir, err := os.Open(filepath.Dir(SocketPath(state)))
	if err == nil {
		defer dir.Close()
		err = do(dir)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ECONNREFUSED) {
		return ErrNotRunning
	}
	return err
}

func call(dir *os.File, method, path string, into any) error {
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socketIn(dir))
		},
	}}
	request, err := http.NewRequest(method, "http://cordon"+path, nil)
	if err != nil {
		return err
	}
	header, err := os.ReadFile(headerIn(dir))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", strings.TrimPrefix(strings.TrimSpace(string(header)), headerPrefix))
	reply, err := client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusOK {
		return json.NewDecoder(reply.Body).Decode(into)
	}
	refusal := errorJSON{Error: reply.Status}
	_ = json.NewDecoder(reply.Body).Decode(&refusal) // else the status says it
	return fault.New("%s", refusal.Error)
}
