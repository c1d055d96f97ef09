package policy

// WarmKeys is the [warm] table.
type WarmKeys struct {
	Idle   Duration `toml:"idle" class:"most" default:"30m" flag:"idle" digest:"-" doc:"End a warm box when it has had no run for this long."`
	Router *bool    `toml:"router" class:"grant" default:"true" digest:"-" doc:"Give each published port of a warm box a stable address, on that same port of the host's loopback." see:"warm-boxes.md#stable-addresses"`
}
