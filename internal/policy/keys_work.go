package policy

import (
	"fmt"
	"slices"
	"strings"
)

// WorkKeys is the [work] table.
type WorkKeys struct {
	Route    Route     `toml:"route" class:"scale" default:"verified" flag:"route" digest:"-" doc:"The least route of any work: direct, verified, reviewed or split." see:"work.md#routes"`
	Verified []string  `toml:"verified" class:"restrict" digest:"-" doc:"More paths whose change needs the checks even on the direct route, in gitignore syntax."`
	Reviewed []string  `toml:"reviewed" class:"restrict" digest:"-" doc:"More paths whose change needs a review, in gitignore syntax."`
	Split    []string  `toml:"split" class:"restrict" digest:"-" doc:"Paths whose change needs the split route, in gitignore syntax."`
	Rounds   Allowance `toml:"rounds" class:"most" assumed:"5" flag:"rounds" digest:"-" doc:"How many rounds work gets before it is blocked."`
	Stall    Allowance `toml:"stall" class:"most" assumed:"2" flag:"stall" digest:"-" doc:"How many rounds in a row may bring no new change."`
	Time     Duration  `toml:"time" class:"most" assumed:"2h" flag:"time" digest:"-" doc:"How long work goes on before it is blocked."`
	// Reviewer is a pointer so that a later layer replaces it, and does not add to it.
	Reviewer *[]string `toml:"reviewer" class:"operator" digest:"-" doc:"The reviewer's command. By default it is the builder's."`
}

// Route is how much proof a piece of work needs. Each has all that the one before has.
type Route string

// The routes.
const (
	RouteDirect   Route = "direct"
	RouteVerified Route = "verified"
	RouteReviewed Route = "reviewed"
	RouteSplit    Route = "split"
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Route) UnmarshalText(b []byte) error {
	if value := Route(strings.ToLower(string(b))); value.strictness() >= 0 {
		*r = value
		return nil
	}
	return fmt.Errorf("%q is not a route: use direct, verified, reviewed or split", b)
}

func (r Route) strictness() int {
	return slices.Index([]Route{RouteDirect, RouteVerified, RouteReviewed, RouteSplit}, r)
}

// AtLeast reports whether r is as strict as other.
func (r Route) AtLeast(other Route) bool { return r.strictness() >= other.strictness() }
