package install

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// Codex runs a hook only if the user's config.toml has a table
//
//	[hooks.state."FILE:pre_tool_use:GROUP:HANDLER"]
//	trusted_hash = "sha256:..."
//
// whose name gives the hook's position, and whose hash covers its definition.

func codexHooks() settings {
	return settings{harness: "codex", event: "PreToolUse", tools: "Bash", timeout: patience}
}

// codexConfig is the part of a config.toml that bears on hooks.
type codexConfig struct {
	Features struct {
		Hooks  *bool `toml:"hooks"`
		Former *bool `toml:"codex_hooks"`
	} `toml:"features"`
	Hooks struct {
		State map[string]struct {
			Enabled *bool  `toml:"enabled"`
			Hash    string `toml:"trusted_hash"`
		} `toml:"state"`
	} `toml:"hooks"`
	Projects map[string]struct {
		Trust string `toml:"trust_level"`
	} `toml:"projects"`
	ManagedOnly bool   `toml:"allow_managed_hooks_only"`
	Sandbox     string `toml:"sandbox_mode"`
}

// maxTOMLLines is there because the decoder's time grows with its square.
const maxTOMLLines = 20000

func parseCodexConfig(data []byte) (c codexConfig, err error) {
	if bytes.Count(data, []byte("="))+bytes.Count(data, []byte("[")) > maxTOMLLines {
		return c, fmt.Errorf("it is over the limit of %d keys and tables", maxTOMLLines)
	}
	err = toml.Unmarshal(bytes.TrimPrefix(data, []byte(bom)), &c)
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return c, fmt.Errorf("line %d is not valid in Codex's TOML", line)
	}
	if err != nil {
		return c, errors.New("it is not valid TOML")
	}
	return c, nil
}

func (at slot) trustKey(path string) string {
	return fmt.Sprintf("%s:pre_tool_use:%d:%d", path, at.g, at.h)
}

// trustHash is Codex's: of compact JSON, with its keys in order.
func trustHash(g group) string {
	h := g.Hooks[0]
	identity := fmt.Sprintf(`{"event_name":"pre_tool_use","hooks":[{"async":false,"command":%s,"timeout":%d,"type":"command"}],"matcher":%s}`,
		encode(h.Command, "", ""), h.Timeout, encode(g.Matcher, "", ""))
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(identity)))
}

func (s Site) codexConfig(h harness) (*file, error) {
	dir, err := s.userDir(h)
	if err != nil {
		return nil, err
	}
	return read(filepath.Join(dir, "config.toml"))
}

// retrust returns config as it should be when the hooks at path change from
// before to after. It trusts cordon's hook and no other. Those of the user's
// that move up keep what trust they had.
func retrust(config []byte, path string, before, after []byte) ([]byte, error) {
	c, err := parseCodexConfig(config)
	if err != nil {
		return nil, err
	}
	was, _ := parse(before)
	is, _ := parse(after)
	hooks := codexHooks()
	ours := hooks.ours(is)
	var key, hash string
	if len(ours) > 0 {
		key, hash = ours[0].trustKey(path), trustHash(hooks.group(ours[0].hook))
		if state := c.Hooks.State[key]; bytes.Equal(before, after) && state.Hash == hash && !isFalse(state.Enabled) {
			return config, nil
		}
	}
	others := slices.DeleteFunc(hooks.slots(is), func(at slot) bool { return at.ours })
	for _, at := range hooks.slots(was) {
		if at.ours {
			config = dropState(config, at.trustKey(path))
			continue
		}
		config, others = moveState(config, at.trustKey(path), others[0].trustKey(path)), others[1:]
	}
	if key != "" {
		config = addState(dropState(config, key), key, hash)
	}
	if c, err = parseCodexConfig(config); err != nil || key != "" && c.Hooks.State[key].Hash != hash {
		return nil, errors.New("its hooks.state is not written as tables, which is the only form that cordon can add to")
	}
	return config, nil
}

func isFalse(b *bool) bool { return b != nil && !*b }

// addState appends a table after a blank line, or after an unfinished line in
// the same style, so that dropState gives back the same bytes.
func addState(config []byte, key, hash string) []byte {
	eol := newline(config)
	table := "[hooks.state." + string(encode(key, "", "")) + "]" + eol + "trusted_hash = " + strconv.Quote(hash)
	switch {
	case len(bytes.TrimPrefix(config, []byte(bom))) == 0:
		table += eol
	case bytes.HasSuffix(config, []byte("\n")):
		table = eol + table + eol
	default:
		table = eol + table
	}
	return slices.Concat(config, []byte(table))
}

func dropState(config []byte, key string) []byte {
	name, end, found := findState(config, key)
	if !found {
		return config
	}
	before := config[:bytes.LastIndexByte(config[:name.start], '\n')+1]
	if len(before) == 0 && bytes.HasPrefix(config, []byte(bom)) {
		before = []byte(bom)
	}
	_, after, finished := bytes.Cut(config[end:], []byte("\n"))
	shorter := bytes.TrimSuffix(bytes.TrimSuffix(before, []byte("\n")), []byte("\r"))
	if !finished || bytes.HasSuffix(shorter, []byte("\n")) {
		before = shorter
	}
	return slices.Concat(before, after)
}

func moveState(config []byte, from, to string) []byte {
	if from == to {
		return config
	}
	config = dropState(config, to)
	if name, _, found := findState(config, from); found {
		return splice(config, name.start, name.end, string(encode(to, "", "")))
	}
	return config
}

// findState returns where a table's header has key, and where its last value ends.
func findState(config []byte, key string) (name span, end int, found bool) {
	body := bytes.TrimPrefix(config, []byte(bom))
	place := func(r unstable.Range) span {
		start := len(config) - len(body) + int(r.Offset)
		return span{start: start, end: start + int(r.Length)}
	}
	var p unstable.Parser
	for p.Reset(body); p.NextExpression(); {
		switch e := p.Expression(); {
		case e.Kind == unstable.KeyValue:
			end = place(e.Raw).end
		case found:
			return name, end, true
		case e.Kind == unstable.Table:
			var path []string
			for keys := e.Key(); keys.Next(); {
				path, name = append(path, string(keys.Node().Data)), place(keys.Node().Raw)
			}
			end, found = name.end, slices.Equal(path, []string{"hooks", "state", key})
		}
	}
	return name, end, found
}
