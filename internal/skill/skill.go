// Package skill holds the skills that teach a harness to use cordon, and puts
// them where each harness looks.
package skill

import (
	_ "embed" // the skill for check and work
	"strings"

	"cordon/internal/fault"
)

// prefix keeps our names apart from the user's own skills.
const prefix = "cordon-"

//go:embed cordon-work.md
var work string

// Skill is one SKILL.md.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Text        string `json:"text,omitempty"`
}

// All lists the skills.
func All() (all []Skill) {
	for _, text := range append(launchers(), work) {
		all = append(all, Skill{field(text, "name"), field(text, "description"), text})
	}
	return all
}

// field returns a value of the front matter.
func field(text, key string) string {
	_, rest, _ := strings.Cut(text, "\n"+key+": ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Named returns the skills with those names, in which "cordon-" may be left
// out. No names mean all.
func Named(names ...string) ([]Skill, error) {
	if len(names) == 0 {
		return All(), nil
	}
	var chosen []Skill
	for i, name := range names {
		for _, s := range All() {
			if s.Name == prefix+strings.TrimPrefix(strings.ToLower(name), prefix) {
				chosen = append(chosen, s)
			}
		}
		if len(chosen) == i {
			return nil, fault.Usage("there is no skill called %q", name).Hint("`cordon skill list` names them")
		}
	}
	return chosen, nil
}
