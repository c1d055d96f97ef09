package web

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/control"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/offlimits"
	"cordon/internal/sys"
)

// headerFile is beside the socket, and has its key in the form that `curl -H @FILE` reads.
const (
	headerFile   = "header"
	headerPrefix = "Authorization: "
)

// SocketPath is where the server of a state directory listens.
func SocketPath(state string) string { return filepath.Join(state, "serve", offlimits.SocketName) }

// socketIn names the socket briefly, since its address holds only 107 bytes.
func socketIn(dir *os.File) string {
	return sys.Beneath(int(dir.Fd()), offlimits.SocketName)
}

func headerIn(dir *os.File) string { return filepath.Join(dir.Name(), headerFile) }

func (s *Server) listenOnSocket() (err error) {
	key := "Bearer " + rand.Text()
	s.key = sha256.Sum256([]byte(key))
	if err := fsx.ReplaceUnsynced(headerIn(s.dir), []byte(headerPrefix+key+"\n"), 0o600); err != nil {
		return err
	}
	_ = os.Remove(socketIn(s.dir)) // a killed server's
	s.socket, err = net.Listen("unix", socketIn(s.dir))
	return err
}

// trustedPeer is the key under which a connection's context says that it comes
// from this user, outside any box.
type trustedPeer struct{}

func notePeer(ctx context.Context, c net.Conn) context.Context {
	conn, ok := c.(*net.UnixConn)
	return context.WithValue(ctx, trustedPeer{}, ok && control.CheckPeer(conn) == nil)
}

// admit decides on a request to the socket. A trusted peer may be only a relay, as
// ssh -L is, with a box or a web page behind it. So all but reading takes the key,
// and so does a host name with a dot, which a page could have pointed at the relay.
func (s *Server) admit(r *http.Request) error {
	if trusted, _ := r.Context().Value(trustedPeer{}).(bool); !trusted {
		return statusError{http.StatusForbidden, fault.New("this socket answers only the user who started it, from outside any box or container")}
	}
	if r.Method == http.MethodGet && !strings.Contains(r.Host, ".") || sha256.Sum256([]byte(r.Header.Get("Authorization"))) == s.key {
		return nil
	}
	return statusError{http.StatusUnauthorized, fault.New("only a GET of http://cordon/ works without the socket's key").
		Hint("send the header in the file %q beside the socket, as with curl -H @FILE", headerFile)}
}
