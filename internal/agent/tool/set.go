// Package tool is what cordon's own agent can do, and the gate before it.
//
// A call is checked, decided by the policy, logged, run in the box, redacted
// and bounded, in that order. Whatever comes back from the box is hostile.
package tool

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"cordon/internal/box"
	"cordon/internal/policy"
	"cordon/internal/provider"
)

// Config is what a Set works on.
type Config struct {
	Box     *box.Box
	Session box.Venue
	// Dir is where commands and relative paths start.
	Dir policy.Subdir
	// Run is the run that the decisions and questions are logged under.
	Run string
	// Vet, if set, can refuse the box of an MCP server before it comes up.
	Vet func(*box.Box) error
}

// Set is the tools of one agent. It is safe for concurrent use.
type Set struct {
	*shared
	tools []Tool
	tasks *tasks
	// servers are the MCP servers, in the set that Open made.
	servers []*server
}

// shared is what an agent has in common with its children.
type shared struct {
	Config
	writing sync.Mutex // an edit is a read and then a write
	robots  robotsCache
}

// Open starts the MCP servers, and returns all the tools that the box has.
func Open(ctx context.Context, c Config) (*Set, error) {
	s := &Set{shared: &shared{Config: c}, tasks: newTasks(nil)}
	s.tools = slices.Concat(fileTools(), searchTools(), shellTools(), []Tool{fetchTool()}, s.noteTools(), []Tool{dropTool()})
	if err := s.startPlugins(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close ends the set's background tasks and those of its children, and the MCP
// servers if Open made it. It returns once their processes are gone.
func (s *Set) Close() (err error) {
	s.tasks.close()
	for _, srv := range s.servers {
		err = errors.Join(err, srv.close(s.Box.Notify))
	}
	return err
}

// Definitions lists the tools, always in the same order.
func (s *Set) Definitions() []provider.Tool {
	list := make([]provider.Tool, len(s.tools))
	for i, t := range s.tools {
		list[i] = t.definition
	}
	return list
}

func (s *Set) index(name string) int {
	return slices.IndexFunc(s.tools, func(t Tool) bool { return t.definition.Name == name })
}

func (s *Set) names() (names []string) {
	for _, t := range s.tools {
		names = append(names, t.definition.Name)
	}
	return names
}

// ReadOnly reports whether a tool changes nothing, so that its calls may run side by side.
func (s *Set) ReadOnly(name string) bool {
	i := s.index(name)
	return i >= 0 && s.tools[i].readOnly
}

// With returns the same set with more tools behind its gate. One replaces
// another of its name.
func (s *Set) With(tools ...Tool) *Set {
	with := &Set{shared: s.shared, tools: slices.Clone(s.tools), tasks: s.tasks}
	for _, t := range tools {
		if i := with.index(t.definition.Name); i >= 0 {
			with.tools[i] = t
		} else {
			with.tools = append(with.tools, t)
		}
	}
	return with
}

// Narrow returns a child's set: the named tools of s, or all if names is empty,
// under the same rules and drops. It has background tasks of its own. Close it.
func (s *Set) Narrow(names []string) (*Set, error) {
	for _, name := range names {
		if s.index(name) < 0 {
			return nil, fmt.Errorf("a child cannot have the tool %.64q, which its parent lacks", name)
		}
	}
	tools := slices.DeleteFunc(slices.Clone(s.tools), func(t Tool) bool { return len(names) > 0 && !slices.Contains(names, t.definition.Name) })
	return &Set{shared: s.shared, tools: tools, tasks: newTasks(s.tasks)}, nil
}

// dir is the working directory.
func (s *Set) dir() string { return filepath.Join(s.Box.Root, string(s.Dir)) }
