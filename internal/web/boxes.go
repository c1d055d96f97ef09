package web

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"cordon/internal/box"
)

type boxJSON struct {
	ID       string     `json:"id"`
	Name     string     `json:"name"`
	Project  string     `json:"project"`
	State    string     `json:"state"`
	Problem  string     `json:"problem,omitempty"`
	Changes  *int       `json:"changes,omitempty"`
	LastUsed time.Time  `json:"last_used,omitzero"`
	Agent    *agentJSON `json:"agent,omitempty"`
}

type boxesJSON struct {
	Boxes []boxJSON `json:"boxes"`
}

func projectID(b *box.Box) string { return filepath.Base(filepath.Dir(b.Path)) }

func boxID(b *box.Box) string { return projectID(b) + "/" + string(b.Name) }

// boxes lists those on disk, and those that an agent has yet to make. A folder
// that cannot be read must not hide the others, so there is no error.
func (s *Server) boxes() []*box.Box {
	all, _ := box.AllBoxes(s.config.Host, s.config.Policy, func(string) {})
	for _, b := range s.agents.boxes() {
		all = slices.DeleteFunc(all, func(other *box.Box) bool { return other.Path == b.Path })
		all = append(all, b)
	}
	return all
}

// boxOf returns the box that a request's path names, or for a project any of its
// boxes. The names are only compared, and never become part of a file's path.
func (s *Server) boxOf(r *http.Request) (*box.Box, error) {
	project, name := r.PathValue("project"), r.PathValue("box")
	for _, b := range s.boxes() {
		if projectID(b) == project && (name == "" || string(b.Name) == name) {
			return b, nil
		}
	}
	return nil, notFound("there is nothing called %.200s/%.100s; /v1/boxes lists the ids", project, name)
}

func (s *Server) listBoxes(*http.Request) (boxesJSON, error) {
	list := []boxJSON{}
	for _, b := range s.boxes() {
		list = append(list, s.describe(b))
	}
	slices.SortFunc(list, func(a, b boxJSON) int { return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.ID, b.ID)) })
	return boxesJSON{list}, nil
}

// describe takes no lock, so that a page which looks every second delays no run.
func (s *Server) describe(b *box.Box) boxJSON {
	j := boxJSON{ID: boxID(b), Name: string(b.Name), Project: b.Root, State: "idle", LastUsed: b.LastUsed().UTC(), Agent: s.agents.in(b)}
	if _, err := b.Exists(); err != nil {
		j.State, j.Problem = "damaged", err.Error()
		return j
	}
	if _, err := os.Stat(b.Root); err != nil {
		j.State, j.Problem = "project gone", err.Error()
		return j
	}
	switch live, err := b.Live(); {
	case live != nil && live.Warm && len(live.Runs) == 0:
		j.State = "warm"
	case live != nil || err != nil:
		j.State = "busy"
	}
	if j.State != "busy" {
		j.Changes = s.counts.of(b, j.LastUsed)
	}
	return j
}

// counts remembers how many changes each box holds, until its log grows.
type counts struct{ byPath sync.Map }

type count struct {
	used    time.Time
	changes int
}

func (c *counts) of(b *box.Box, used time.Time) *int {
	stored, _ := c.byPath.Load(b.Path)
	known, ok := stored.(count)
	if !ok || !known.used.Equal(used) {
		pending, err := b.Pending()
		if err != nil {
			return nil // its diff says why
		}
		known = count{used, pending.Count()}
		c.byPath.Store(b.Path, known)
	}
	return &known.changes
}
