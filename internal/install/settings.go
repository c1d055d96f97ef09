package install

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tailscale/hujson"
)

// settings is the format that began with Claude Code:
// {"hooks": {EVENT: [{"matcher": TOOLS, "hooks": [HANDLER]}]}}.
type settings struct {
	harness, event, tools string
	name                  string // by which the harness lists the hook
	timeout               int    // in the harness's unit
	versioned             bool   // a new file begins with "version": 1
}

type group struct {
	Matcher string    `json:"matcher"`
	Hooks   []handler `json:"hooks"`
}

type handler struct {
	Name    string `json:"name,omitempty"`
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
}

// scaffold is what a file lacked, and was given so that it could hold the hook.
type scaffold struct {
	Root   string `json:"root,omitempty"`   // text appended to a file that had no object
	Keys   int    `json:"keys,omitempty"`   // 1: the event's list; 2: "hooks" too
	Spread bool   `json:"spread,omitempty"` // see document.insert
}

// slot is the place of one handler, whoever wrote it.
type slot struct {
	group, handler node
	g, h           int
	hook           Hook
	ours           bool
}

func (s settings) group(h Hook) group {
	return group{s.tools, []handler{{s.name, "command", h.line(s.harness), s.timeout}}}
}

func (s settings) slots(d document) (list []slot) {
	for g, group := range d.root.get("hooks", s.event).items() {
		for h, handler := range group.get("hooks").items() {
			hook, ours := parseLine(handler.get("command").text(), s.harness)
			list = append(list, slot{group, handler, g, h, hook, ours})
		}
	}
	return list
}

func (s settings) ours(d document) []slot {
	return slices.DeleteFunc(s.slots(d), func(at slot) bool { return !at.ours })
}

func (at slot) alone() bool { return len(at.group.get("hooks").items()) == 1 }

// holds reports whether a slot has just this hook, in whatever layout.
func (s settings) holds(at slot, h Hook) bool {
	plain := at.handler.Clone()
	plain.Standardize()
	var got handler
	decoder := json.NewDecoder(bytes.NewReader(plain.Pack()))
	decoder.DisallowUnknownFields()
	return decoder.Decode(&got) == nil && got == s.group(h).Hooks[0] && at.group.get("matcher").text() == s.tools
}

func (s settings) find(data []byte) (found []entry, err error) {
	d, err := parse(data)
	for _, at := range s.ours(d) {
		found = append(found, entry{at.hook, !s.holds(at, at.hook)})
	}
	return found, err
}

func (s settings) add(data []byte, h Hook, made *scaffold) ([]byte, error) {
	d, err := parse(data)
	if err != nil {
		return nil, err
	}
	switch ours := s.ours(d); {
	case len(ours) == 0:
		*made = scaffold{}
		return s.insert(d, h, made)
	case len(ours) == 1 && s.holds(ours[0], h):
		return data, nil
	case len(ours) == 1 && ours[0].alone():
		return d.replace(ours[0].group, s.group(h)), nil
	}
	if data, err = s.remove(data, *made); err != nil {
		return nil, err
	}
	return s.add(data, h, made)
}

func (s settings) insert(d document, h Hook, made *scaffold) (data []byte, err error) {
	if !d.root.exists() {
		made.Root = s.skeleton(d.data)
		if d, err = parse(slices.Concat(d.data, []byte(made.Root))); err != nil {
			return nil, err
		}
	}
	hooks, list := d.root.get("hooks"), d.root.get("hooks", s.event)
	if err := single(d.root, "hooks", '{', "an object"); err != nil {
		return nil, err
	}
	if err := single(hooks, s.event, '[', "a list"); err != nil {
		return nil, err
	}
	switch groups := []group{s.group(h)}; {
	case list.exists():
		data, made.Spread = d.insert(list, "", groups[0])
	case hooks.exists():
		made.Keys = 1
		data, made.Spread = d.insert(hooks, s.event, groups)
	default:
		made.Keys = 2
		data, made.Spread = d.insert(d.root, "hooks", map[string][]group{s.event: groups})
	}
	return data, nil
}

// skeleton is what makes an object of a file that has at most comments.
func (s settings) skeleton(data []byte) string {
	eol, root := newline(data), "{}"
	if s.versioned {
		root = "{" + eol + `  "version": 1` + eol + "}"
	}
	if len(bytes.TrimPrefix(data, []byte(bom))) > 0 && !bytes.HasSuffix(data, []byte("\n")) {
		root = eol + root
	}
	return root + eol
}

// single refuses a key that is repeated, or whose value is of another kind.
func single(object node, key string, kind hujson.Kind, what string) error {
	switch n := len(object.named(key)); {
	case n > 1:
		return fmt.Errorf("it has the key %q %d times", key, n)
	case n == 1 && !object.get(key).is(kind):
		return fmt.Errorf("its %q is not %s", key, what)
	}
	return nil
}

func (s settings) remove(data []byte, made scaffold) ([]byte, error) {
	for removed := false; ; removed = true {
		d, err := parse(data)
		if err != nil {
			return nil, err
		}
		switch ours := s.ours(d); {
		case len(ours) == 0 && removed:
			return s.dismantle(d, made)
		case len(ours) == 0:
			return data, nil
		case ours[0].alone():
			data = d.delete(d.root.get("hooks", s.event), ours[0].g)
		default:
			data = d.delete(ours[0].group.get("hooks"), ours[0].h)
		}
	}
}

// dismantle takes away as much of the scaffold as nothing else has come to use.
func (s settings) dismantle(d document, made scaffold) (_ []byte, err error) {
	path := []string{"hooks", s.event}
	for range min(made.Keys, len(path)) {
		key, parent := path[len(path)-1], d.root.get(path[:len(path)-1]...)
		if len(parent.named(key)) != 1 || !d.bare(parent.get(key)) {
			return d.data, nil
		}
		if d, err = parse(d.delete(parent, parent.named(key)[0])); err != nil {
			return nil, err
		}
		path = path[:len(path)-1]
	}
	data := d.data
	if container := d.root.get(path...); made.Spread && d.bare(container) {
		data = splice(data, container.StartOffset+1, container.EndOffset-1, "")
	}
	return bytes.TrimSuffix(data, []byte(made.Root)), nil
}
