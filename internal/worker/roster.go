package worker

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/policy"
)

// Roster is a worker's folder in cordon's state. A running worker reads it at each
// request, so other processes invite and revoke by changing it.
//
//	key                 the worker's own
//	lock                held by the running worker
//	invitations/HASH    by the hash of the secret
//	clients/KEY
//	stores/KEY/         a carry.Store
type Roster string

// RosterIn returns the one in a state directory.
func RosterIn(state string) Roster { return Roster(filepath.Join(state, "worker")) }

func (r Roster) path(names ...string) string {
	return filepath.Join(string(r), filepath.Join(names...))
}

// Client is one that has paired.
type Client struct {
	Version int             `json:"version"`
	Name    policy.PeerName `json:"name"`
	Key     Key             `json:"key"`
	Paired  time.Time       `json:"paired"`
}

// Invitation is a code that has not been used.
type Invitation struct {
	Version int             `json:"version"`
	Name    policy.PeerName `json:"name"`
	Hash    Key             `json:"secret_sha256"`
	Expires time.Time       `json:"expires"`
}

func (r Roster) invitationPath(hash Key) string { return r.path("invitations", hash.String()+suffix) }
func (r Roster) clientPath(key Key) string      { return r.path("clients", key.String()+suffix) }

// Invite returns a code with which one client can pair, under that name.
func (r Roster) Invite(name policy.PeerName, valid time.Duration) (Code, Invitation, error) {
	id, err := makeIdentity(string(r))
	if err != nil {
		return Code{}, Invitation{}, err
	}
	code := Code{Key: id.key()}
	_, _ = rand.Read(code.Secret[:])
	i := Invitation{format, name, sha256.Sum256(code.Secret[:]), time.Now().Add(valid).UTC().Round(time.Second)}
	if name == "" {
		i.Name = policy.PeerName("client-" + hex.EncodeToString(i.Hash[:3]))
	}
	return code, i, save(r.invitationPath(i.Hash), i)
}

var errNoInvitation = errors.New("the code has been used, has expired or was revoked")

// redeem pairs a key. Removing the invitation decides between two that bring one code.
func (r Roster) redeem(secret []byte, key Key) (Client, error) {
	path := r.invitationPath(sha256.Sum256(secret))
	i, err := load[Invitation](path)
	if err != nil || os.Remove(path) != nil || time.Now().After(i.Expires) {
		return Client{}, errNoInvitation
	}
	c := Client{format, i.Name, key, now()}
	return c, errors.Join(fsx.SyncDir(filepath.Dir(path)), save(r.clientPath(key), c))
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func (r Roster) client(key Key) (Client, error) { return load[Client](r.clientPath(key)) }

// Key returns the worker's own. It fails with fs.ErrNotExist before the first invitation.
func (r Roster) Key() (Key, error) {
	id, err := readIdentity(string(r))
	if err != nil {
		return Key{}, err
	}
	return id.key(), nil
}

// Clients lists them.
func (r Roster) Clients() ([]Client, error) { return loadAll[Client](r.path("clients")) }

// Invitations lists those that are still good, and removes the others.
func (r Roster) Invitations() (open []Invitation, err error) {
	all, err := loadAll[Invitation](r.path("invitations"))
	for _, i := range all {
		if time.Now().After(i.Expires) {
			_ = os.Remove(r.invitationPath(i.Hash)) // redeem checks too
		} else {
			open = append(open, i)
		}
	}
	return open, err
}

// Revoke removes every client and invitation that has this name or key, and counts them.
func (r Roster) Revoke(who string) (n int, err error) {
	clients, unreadable := r.Clients()
	invitations, _ := r.Invitations()
	who = strings.ToLower(who)
	remove := func(path string) {
		n++
		err = errors.Join(err, os.Remove(path), fsx.SyncDir(filepath.Dir(path)))
	}
	for _, c := range clients {
		if who == string(c.Name) || who == c.Key.String() {
			remove(r.clientPath(c.Key))
		}
	}
	for _, i := range invitations {
		if who == string(i.Name) {
			remove(r.invitationPath(i.Hash))
		}
	}
	if n == 0 {
		return 0, errors.Join(fault.Usage("this worker has no client or invitation called %.100q", who).Hint("`cordon worker ls` lists them"), unreadable)
	}
	return n, err
}
