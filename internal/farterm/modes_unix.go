//go:build linux || darwin

package farterm

import "golang.org/x/sys/unix"

// Each system has its own numbers for a terminal's modes, so they travel in the
// order of these lists. Speeds, parity and delays mean nothing to a
// pseudo-terminal, and are left out.

type flag struct {
	word *word
	bit  word
}

func flagsOf(t *unix.Termios) (all []flag) {
	add := func(w *word, bits ...word) {
		for _, bit := range bits {
			all = append(all, flag{w, bit})
		}
	}
	add(&t.Iflag, unix.IGNBRK, unix.BRKINT, unix.IGNPAR, unix.PARMRK, unix.INPCK, unix.ISTRIP, unix.INLCR, unix.IGNCR, unix.ICRNL,
		unix.IXON, unix.IXANY, unix.IXOFF, unix.IMAXBEL, unix.IUTF8)
	add(&t.Oflag, unix.OPOST, unix.ONLCR, unix.OCRNL, unix.ONOCR, unix.ONLRET)
	add(&t.Lflag, unix.ISIG, unix.ICANON, unix.ECHO, unix.ECHOE, unix.ECHOK, unix.ECHONL, unix.NOFLSH, unix.TOSTOP, unix.ECHOCTL,
		unix.ECHOPRT, unix.ECHOKE, unix.IEXTEN)
	return all
}

func specialKeys() []int {
	return []int{
		unix.VINTR, unix.VQUIT, unix.VERASE, unix.VKILL, unix.VEOF, unix.VEOL, unix.VEOL2, unix.VSTART, unix.VSTOP, unix.VSUSP,
		unix.VREPRINT, unix.VDISCARD, unix.VWERASE, unix.VLNEXT,
	}
}

// SetModes gives the terminal the settings of one on this system.
func (t Terminal) SetModes(settings *unix.Termios) error {
	var body []byte
	for _, f := range flagsOf(settings) {
		body = append(body, byte(min(*f.word&f.bit, 1)))
	}
	for _, i := range specialKeys() {
		key := settings.Cc[i]
		if key == noKey {
			key = 0
		}
		body = append(body, key)
	}
	return t.record(recordModes, append(body, settings.Cc[unix.VMIN], settings.Cc[unix.VTIME]))
}
