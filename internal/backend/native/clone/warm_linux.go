package clone

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// A run that joins a warm box needs no guest, and starting one would double its
// cost. Which box a run is for is not known this early, so a warm box leaves a
// sign that a few system calls can find. A wrong guess only costs time.

// Sign returns the file, beneath cordon's state directory, which says that a box
// of the project at root is warm.
func Sign(root, box string) string {
	var st syscall.Stat_t
	_ = syscall.Stat(root, &st)
	return signOf(&st, box)
}

const signs = "warm/"

func signOf(root *syscall.Stat_t, box string) string {
	return signs + strconv.FormatUint(root.Dev, 16) + "-" + strconv.FormatUint(root.Ino, 16) + "-" + box
}

func seemsWarm(args []string) bool {
	state := os.Getenv("XDG_STATE_HOME")
	if !strings.HasPrefix(state, "/") {
		state = os.Getenv("HOME") + "/.local/state"
	}
	state += "/cordon/"
	box := boxIn(args)
	if box == "" || syscall.Access(state+signs, syscall.F_OK) != nil {
		return false
	}
	var st, below syscall.Stat_t
	for dir := "."; syscall.Stat(dir, &st) == nil && (st.Dev != below.Dev || st.Ino != below.Ino); dir += "/.." {
		if syscall.Access(state+signOf(&st, box), syscall.F_OK) == nil {
			return true
		}
		below = st
	}
	return false
}

// boxIn guesses which box the flags of run name. It is "" for a throwaway one.
func boxIn(args []string) string {
	box := "default"
	for i, arg := range args {
		switch {
		case arg == "--":
			return box
		case arg == "--rm":
			return ""
		case (arg == "-b" || arg == "--box") && i+1 < len(args):
			box = args[i+1]
		case strings.HasPrefix(arg, "--box="):
			box = arg[len("--box="):]
		}
	}
	return box
}
