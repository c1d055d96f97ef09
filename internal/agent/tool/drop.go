package tool

import (
	"context"
	"strings"

	"cordon/internal/policy"
	"cordon/internal/ratchet"
)

type dropArgs struct {
	Action policy.Action `json:"action" enum:"network,secret,exec,tool" doc:"The kind of permission."`
	Match  string        `json:"match,omitempty" doc:"A host, a secret's name, a command such as git push*, or a tool such as fetch or write_file src/*. Leave it out to drop the whole network."`
}

func (a dropArgs) String() string { return strings.TrimSpace(string(a.Action) + " " + a.Match) }

func dropTool() Tool {
	return define("drop_permission", "Give up a permission, for you and everything else in the sandbox, as before handling untrusted input. Only the user can give it back.",
		func(_ *Set, a dropArgs) (string, error) { return a.String(), ratchet.Check(a.Action, a.Match) },
		func(s *Set, _ context.Context, a dropArgs) (string, error) {
			if err := s.Session.Drop(a.Action, a.Match); err != nil {
				return "", err
			}
			return "dropped " + a.String(), nil
		})
}
