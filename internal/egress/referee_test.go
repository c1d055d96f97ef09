package egress

import (
	"context"
	"net/netip"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"cordon/internal/hostrule"
)

// person is asked about every unlisted host.
type person struct {
	asked   chan string
	answers chan bool
	drops   hostrule.Hosts
}

func newPerson() *person { return &person{asked: make(chan string, 9), answers: make(chan bool, 9)} }

func (p *person) Dropped(t hostrule.Target) bool {
	_, dropped := p.drops.Touches(t)
	return dropped
}
func (p *person) DroppedAddr(t hostrule.Target) bool       { return p.Dropped(t) }
func (p *person) Asks(_ hostrule.Target, listed bool) bool { return !listed }
func (p *person) AsksName(hostrule.Host) bool              { return true }

func (p *person) Ask(_ context.Context, t hostrule.Target) (bool, string) {
	p.asked <- t.String()
	return <-p.answers, "so said"
}

func TestNothingIsLookedUpBeforeAYes(t *testing.T) {
	p := newPerson()
	r := newRigWith(t, Config{Referee: p}, "", serveHTTP(t, sayHost))
	contains(t, r.ask("a.example.", dnsmessage.TypeA), "198.18.1.1")
	equal(t, "permitted", r.Permits(netip.MustParseAddrPort("198.18.1.1:80")), true)
	for _, yes := range []bool{false, true} {
		c := r.client().connect("198.18.1.1:80")
		equal(t, "question", <-p.asked, "a.example:80")
		c.get("/") // what it says meanwhile is kept
		r.wantOutside("", "")
		if p.answers <- yes; yes {
			c.want(200)
			c.body(200)
		} else {
			c.want(403)
		}
	}
	r.wantOutside("a.example", publicAddr+":80")
}

func TestAYesLiftsNoOtherRefusal(t *testing.T) {
	p := newPerson()
	p.drops, _ = hostrule.AnyPortHosts("drop", "203.0.113.64/26")
	r := newRigWith(t, Config{Referee: p}, "!denied.example !GET+paths.example/private/**", serveHTTP(t, sayHost), func(r *rig) {
		r.names = map[string]string{"inner.example": "10.0.0.1", "dropped.example": "203.0.113.65"}
	})
	for _, host := range []string{"denied.example", "10.0.0.1", ownAddr, "203.0.113.65"} {
		r.client().get("http://" + host + "/").want(403)
	}
	equal(t, "questions", len(p.asked), 0)
	for url, why := range map[string]string{"inner.example/": "private", "dropped.example/": "given it up", "paths.example/private/x": "denied by"} {
		p.answers <- true
		contains(t, r.client().get("http://"+url).body(403), why)
	}
	equal(t, "dials", len(r.dials), 0)
	p.answers <- true
	r.client().get("http://paths.example/public").want(200)
}
