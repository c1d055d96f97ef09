package tool

import (
	"strconv"
	"testing"
	"time"
)

func TestRobotsAreKeptForAWhileAndForAFewSites(t *testing.T) {
	var c robotsCache
	now := time.Now()
	for n := range robotsSites + 1 {
		c.put(robotsFile{strconv.Itoa(n), []byte("rules"), now})
	}
	if _, ok := c.get("0", now); ok {
		t.Error("the oldest site is still kept")
	}
	if rules, _ := c.get("1", now.Add(robotsKept)); string(rules) != "rules" {
		t.Errorf("a recent site has %q", rules)
	}
	if _, ok := c.get("1", now.Add(robotsKept+1)); ok {
		t.Error("an old copy is still used")
	}
}
