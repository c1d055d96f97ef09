package box

import (
	"context"
	"errors"
	"slices"
	"sync"

	"cordon/internal/policy"
)

// annexes are the boxes that a box's drops reach too.
type annexes struct {
	sync.RWMutex
	open []*gateway
}

// Annex opens a throwaway box for a helper of this session's. The two share no
// process, loopback, home or volume, and each has its own gateway and secrets.
// But the annex's questions wait at this session's desk, what this session drops
// is dropped there too, and this session redacts the secrets of both. It is to be
// closed, and ends with this session at the latest.
func (s *Session) Annex(ctx context.Context, b *Box) (*Session, error) {
	if !b.Policy.Throwaway {
		return nil, errors.New("only a throwaway box can be an annex")
	}
	own, above := *b, s.live.gateway
	own.OwnVolumes = true
	annex, err := own.Open(ctx, Terms{Known: slices.Concat(s.live.hosted.Known, above.secretValues()), above: above})
	if err != nil {
		return nil, err
	}
	g := annex.live.gateway
	for _, value := range g.secretValues() {
		above.vault.Know(value)
	}
	context.AfterFunc(s.live.life, func() { _, _ = annex.Close() }) // its owner gets the error
	if err := above.attach(g); err != nil {
		_, closeErr := annex.Close()
		return nil, errors.Join(err, closeErr)
	}
	return annex, nil
}

// secretValues lists the bound and exposed secrets, and their placeholders.
func (a *access) secretValues() (values []string) {
	for _, b := range a.Policy.Secrets {
		value, _ := a.lookup(b.Name) // it was read as the box came up
		values = append(values, value, a.extra.Env[b.Name])
	}
	for _, e := range a.Policy.Exposed {
		value, _ := a.lookup(e.Name)
		values = append(values, value)
	}
	return values
}

// attach has later drops reach an annex in which nothing has run yet, and makes
// it hold the commands of earlier ones.
func (g *gateway) attach(annex *gateway) error {
	g.annexes.Lock()
	defer g.annexes.Unlock()
	g.annexes.open = append(g.annexes.open, annex)
	for _, d := range g.ratchet.List() {
		if d.Action != string(policy.Exec) {
			continue
		}
		if err := annex.execs.watch(d.Match); err != nil {
			return err
		}
	}
	return nil
}
