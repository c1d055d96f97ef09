package suggest

import (
	"fmt"
	"strings"

	"cordon/internal/text"
)

// TOML spells the list as [[rule]] tables, which can be added to the end of any
// configuration file. It is empty if the list is.
func (l List) TOML() string {
	if len(l.Wishes) == 0 {
		return ""
	}
	var rules, withheld strings.Builder
	for _, w := range l.Wishes {
		if w.Status == Withheld {
			fmt.Fprintf(&withheld, "#   %s %q: %s\n", w.Action, clip(w.Match), text.Escape(clip(w.Why)))
			continue
		}
		fmt.Fprintf(&rules, "\n# The box's wish, refused %s.\n", text.Count(w.Count, "time"))
		prefix := ""
		if w.Status == Warned {
			fmt.Fprintf(&rules, "# WARNING: %s.\n", text.Escape(w.Why))
			prefix = "# "
		}
		// Match has only graphic characters here, which Go and TOML quote alike.
		fmt.Fprintf(&rules, "%[1]s[[rule]]\n%[1]saction = %[2]q\n%[1]smatch = %[3]q\n%[1]sdecision = \"allow\"\n", prefix, w.Action, w.Match)
	}
	// The first line ends one that the file may have left open.
	out := "\n# The box chose these names, and it is not trusted. Keep only what you would grant.\n" + rules.String()
	if withheld.Len() > 0 {
		out += "\n# No rule is suggested for:\n" + withheld.String()
	}
	if l.Omitted > 0 {
		out += fmt.Sprintf("\n# Left out: %s.\n", text.Count(l.Omitted, "more refusal"))
	}
	return out
}

func clip(s string) string {
	if short := fmt.Sprintf("%.200s", s); short != s {
		return short + "..."
	}
	return s
}
