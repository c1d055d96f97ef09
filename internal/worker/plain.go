package worker

import (
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
)

// What the two signatures of plain HTTP are for.
const (
	clientPurpose = "cordon-plain-client"
	workerPurpose = "cordon-plain-worker"
)

// signIn has the worker prove its key before it is told anything, and returns the
// headerClient for the next request on conn.
func (c *Caller) signIn(conn net.Conn) (string, error) {
	request, nonce := c.request(routeChallenge), rand.Text()
	request.Header.Set(headerNonce, nonce)
	if err := request.Write(conn); err != nil {
		return "", err
	}
	response, err := readAnswer(conn) //nolint:bodyclose // it has none
	if err != nil {
		return "", err
	}
	challenge := response.Header.Get(headerChallenge)
	if challenge == "" {
		return "", errors.New("the answer is not a worker's: status " + strconv.Itoa(response.StatusCode))
	}
	if !c.Key.signed(workerPurpose, nonce+" "+challenge, response.Header.Get(headerProof)) {
		return "", errWrongKey
	}
	return c.id.key().String() + " " + c.id.sign(clientPurpose, c.Key.String()+" "+challenge), nil
}

// challenge answers the first request of signIn.
func (id identity) challenge(w http.ResponseWriter, r *http.Request, v *visitor) {
	v.challenge = rand.Text()
	w.Header().Set(headerChallenge, v.challenge)
	w.Header().Set(headerProof, id.sign(workerPurpose, r.Header.Get(headerNonce)+" "+v.challenge))
}

// signedIn returns the key that has signed v's challenge.
func (id identity) signedIn(r *http.Request, v *visitor) (key Key, ok bool) {
	spelled, signature, _ := strings.Cut(r.Header.Get(headerClient), " ")
	ok = v.challenge != "" && key.UnmarshalText([]byte(spelled)) == nil && key.signed(clientPurpose, id.key().String()+" "+v.challenge, signature)
	return key, ok
}
