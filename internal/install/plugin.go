package install

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"strings"
)

//go:embed plugin.js
var pluginSource string

// plugin is opencode's format: a file of JavaScript that is all cordon's.
type plugin struct{}

const (
	pluginMark = "// Written by `cordon install opencode`"
	pluginHook = "const hook = "
)

func (plugin) source(h Hook) []byte {
	fill := strings.NewReplacer("HOOK", string(encode(h, "", "")), "BOX_PROGRAM", string(encode(boxProgram, "", "")))
	return []byte(fill.Replace(pluginSource))
}

func (p plugin) find(data []byte) ([]entry, error) {
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte(bom)), []byte("\r\n"), []byte("\n"))
	if !bytes.HasPrefix(data, []byte(pluginMark)) {
		return nil, nil
	}
	var h Hook
	_, rest, _ := bytes.Cut(data, []byte(pluginHook))
	_ = json.NewDecoder(bytes.NewReader(rest)).Decode(&h) // the comparison notices
	return []entry{{h, !bytes.Equal(data, p.source(h))}}, nil
}

func (p plugin) add(data []byte, h Hook, _ *scaffold) ([]byte, error) {
	if found, _ := p.find(data); len(found) == 0 && len(data) > 0 {
		return nil, errors.New("it is a plugin that cordon did not write")
	}
	return p.source(h), nil
}

func (p plugin) remove(data []byte, _ scaffold) ([]byte, error) {
	if found, _ := p.find(data); len(found) == 0 {
		return data, nil
	}
	return nil, nil
}
