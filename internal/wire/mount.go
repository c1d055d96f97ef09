package wire

// Kind says what a Mount puts at its target.
type Kind string

// The kinds of Mount.
const (
	// Bind shows the host's Source.
	Bind Kind = "bind"
	// Overlay shows Source beneath Upper, which takes all writes.
	Overlay Kind = "overlay"
	// Public shows Source read-only, with none of root's own right to read:
	// a box that runs as root opens only what every user may.
	Public Kind = "public"
	// Scratch is an empty file system in memory, of Size bytes.
	Scratch Kind = "scratch"
	// Text is a read-only file that holds Data.
	Text Kind = "text"
	// Link is a symbolic link to Source.
	Link Kind = "link"
	// Mask covers whatever is at the target with an empty, read-only file or
	// directory. Where there is nothing, it makes nothing.
	Mask Kind = "mask"
	// Pin keeps the directory at the target from being renamed, which would
	// carry a masked path beneath it out from under the next run's mask.
	Pin Kind = "pin"
	// Frozen makes the file at the target read-only, and fixes it in place.
	// Where there is nothing, it makes nothing.
	Frozen Kind = "frozen"
	// Proc is the box's own /proc.
	Proc Kind = "proc"
	// Dev is a minimal /dev.
	Dev Kind = "dev"
	// Device shows the host's device at Source.
	Device Kind = "device"
)

// Mount is one step in building a box's file system.
type Mount struct {
	Kind     Kind
	Target   string
	Source   string
	Writable bool
	// Private marks a Bind whose source belongs to the box, so that the guest
	// may make mount points in it.
	Private bool
	// Layered marks a Bind whose source is an overlay of another kernel's, so
	// that renames in it need the same help.
	Layered bool

	Upper, Work string // Overlay
	Size        int64  // Scratch
	Data        []byte // Text
	// Replace stands in for files beneath Source.
	Replace []File
}

// File is the content of a path relative to a mount.
type File struct {
	Path string
	Data string
}

// OwnDir holds what cordon itself puts in a box.
const OwnDir = "/run/cordon"

// To rename a directory on an overlay, the guest first moves its entries to a
// new one beside it, whose name begins with AsidePrefix. While it does, a link
// of that name plus AsideNote holds the directory's own name, so that the
// supervisor can mend what a kill leaves.
const (
	AsidePrefix = ".cordon-aside-"
	AsideNote   = ".of"
)
