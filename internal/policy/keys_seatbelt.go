package policy

// SeatbeltKeys is the [seatbelt] table.
type SeatbeltKeys struct {
	Ports []Port `toml:"ports" class:"grant" doc:"TCP ports on which a box on macOS may listen, and to which it may connect. They are the machine's own."`
}
