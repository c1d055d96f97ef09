package worker

import (
	"encoding/json"
	"net"
	"net/http"
	"net/netip"

	"cordon/internal/fault"
	"cordon/internal/policy"
)

// routeChallenge comes first on each connection of plain HTTP, in place of a handshake.
const routeChallenge = "/v1/challenge"

// Every request is a POST with no body, on a connection of its own. The last two
// are answered with 101, after which the connection carries the link.
const (
	routePair   = "/v1/pair"
	routeStatus = "/v1/status"
	routeOpen   = "/v1/links"
	routeResume = "/v1/links/resume"

	upgrade = "cordon-link"
)

// The headers of a request.
const (
	headerSecret = "Cordon-Secret" // of a pairing code
	headerWire   = "Cordon-Wire"   // wire.Version, which a guest shares with its supervisor
	headerBox    = "Cordon-Box"
	headerNonce  = "Cordon-Nonce" // binds a proof, or a statement
	headerToken  = "Cordon-Token" // names a link, for its own client alone
	// headerClient stands in for TLS in plain HTTP: a key, and its signature of the
	// worker's key and challenge.
	headerClient = "Cordon-Client"
)

// The headers of an answer.
const (
	headerReply = "Cordon-Reply" // a Reply or a refusal, in JSON
	// These answer routeChallenge: what the client is to sign, which is good for the next
	// request on that connection, and the worker's signature of the nonce and that.
	headerChallenge = "Cordon-Challenge"
	headerProof     = "Cordon-Proof"
)

// maxHeaders bounds a request, and an answer.
const maxHeaders = 8 << 10

// Reply is what a worker tells a paired client of itself.
type Reply struct {
	Backend  policy.BackendName `json:"backend"`
	Boxes    int                `json:"boxes"`
	MaxBoxes int                `json:"max_boxes"`
	Wire     int                `json:"wire"`
	Token    string             `json:"token,omitempty"`
}

type refusal struct {
	Error string `json:"error"`
	Hint  string `json:"hint,omitempty"`
}

func refuse(w http.ResponseWriter, status int, err error) {
	answer(w.Header(), refusal{err.Error(), fault.HintOf(err)})
	w.WriteHeader(status)
}

func answer(h http.Header, v any) {
	data, _ := json.Marshal(v) // it has only strings and numbers
	h.Set(headerReply, string(data))
}

func addressOf(conn net.Conn) netip.AddrPort {
	at, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	return at
}
