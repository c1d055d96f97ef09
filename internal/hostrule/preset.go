package hostrule

import (
	_ "embed"
	"slices"
	"strings"
)

// presets has one line for each preset: its name, then its rules.
//
//go:embed presets.txt
var presets string

// preset returns the rules of the named preset, or nil.
func preset(name string) []string {
	for line := range strings.Lines(presets) {
		if first, rules, _ := strings.Cut(line, " "); first == name {
			return strings.Fields(rules)
		}
	}
	return nil
}

// PresetWith names the preset that has a host among others, as "@pypi", or returns "".
func PresetWith(host string) string {
	for line := range strings.Lines(presets) {
		if words := strings.Fields(line); len(words) > 2 && slices.Contains(words[1:], host) {
			return "@" + words[0]
		}
	}
	return ""
}

// Presets lists the names of the presets, each with its @.
func Presets() (names []string) {
	for line := range strings.Lines(presets) {
		name, _, _ := strings.Cut(line, " ")
		names = append(names, "@"+name)
	}
	return names
}
