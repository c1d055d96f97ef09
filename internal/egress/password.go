package egress

import (
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"strings"
)

// ProxyUser goes with Config.Password in the proxy's URL.
const ProxyUser = "box"

// knows reports whether a request to the proxy has the password, if there is one.
func (g *Gateway) knows(r *http.Request) bool {
	if g.password == "" {
		return true
	}
	scheme, given, _ := strings.Cut(r.Header.Get("Proxy-Authorization"), " ")
	want := base64.StdEncoding.EncodeToString([]byte(ProxyUser + ":" + g.password))
	return strings.EqualFold(scheme, "Basic") && subtle.ConstantTimeCompare([]byte(given), []byte(want)) == 1
}

// challenge answers one that has not. It is not recorded, since the caller may be
// any process of the host. git sends the password only after such an answer.
func challenge(w http.ResponseWriter) error {
	w.Header().Set("Proxy-Authenticate", `Basic realm="cordon"`)
	w.Header().Set("Connection", "close")
	return &statusError{http.StatusProxyAuthRequired, "This is the gateway of one cordon box. It wants the user and password that HTTPS_PROXY has there."}
}
