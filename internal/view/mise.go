package view

import (
	"os"

	"github.com/pelletier/go-toml/v2"
)

// miseTools gives mise's shims the user's choice of versions. The rest of that
// file stays outside, since its [env] table is a usual place for keys.
func (b *builder) miseTools(onPath func(string) bool) {
	data, err := os.ReadFile(b.located("XDG_CONFIG_HOME", ".config") + "/mise/config.toml")
	if err != nil || !onPath("mise") {
		return
	}
	var config struct {
		// A version is a string, a list or a table, and is only passed on.
		Tools map[string]any `toml:"tools"`
	}
	if toml.Unmarshal(data, &config) != nil {
		return
	}
	if data, err = toml.Marshal(config); err == nil {
		b.text("toolchain", b.inHome(".config/mise/config.toml"), data)
	}
}
