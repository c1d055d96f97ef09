package tool

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"cordon/internal/agent/tool/boxed"
	"cordon/internal/agent/tool/robots"
)

const (
	robotsKept  = time.Hour // RFC 9309 allows a day
	robotsSites = 32
)

type robotsFile struct {
	url   string
	rules []byte
	read  time.Time
}

// robotsCache has the robots.txt of the latest sites, where no box can change it.
type robotsCache struct {
	mu    sync.Mutex
	files []robotsFile // oldest first
}

func (c *robotsCache) get(url string, now time.Time) (rules []byte, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files = slices.DeleteFunc(c.files, func(f robotsFile) bool { return now.Sub(f.read) > robotsKept })
	if i := slices.IndexFunc(c.files, func(f robotsFile) bool { return f.url == url }); i >= 0 {
		return c.files[i].rules, true
	}
	return nil, false
}

func (c *robotsCache) put(f robotsFile) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files = append(slices.Delete(c.files, 0, max(0, len(c.files)+1-robotsSites)), f)
}

// checkRobots fails unless the site lets cordon ask for u. unread says that the
// user's rules keep its robots.txt from the box, which is as if it had none.
func (s *Set) checkRobots(ctx context.Context, u *url.URL) (unread bool, err error) {
	if u.RequestURI() == "/robots.txt" {
		return false, nil
	}
	at := (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: "/robots.txt"}).String()
	rules, known := s.robots.get(at, time.Now())
	if !known {
		reply, body, err := s.inBox(ctx, "fetch", boxed.Request{Op: boxed.Robots, Path: at})
		if err != nil || reply.Unread { // neither is kept, since the rules may be widened
			return reply.Unread, err
		}
		rules = slices.Clone(body[:min(len(body), robots.MaxSize)])
		s.robots.put(robotsFile{at, rules, time.Now()})
	}
	if !robots.Allows(rules, u.RequestURI()) {
		return false, fmt.Errorf("%s disallows %s", at, u.RequestURI())
	}
	return false, nil
}
