package farterm

// word holds a Termios's flags.
type word = uint64

// noKey is _POSIX_VDISABLE.
const noKey = 0xff
