package seatbelt

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // for the fixed rules
	"fmt"
	"path"
	"slices"
	"strings"

	"cordon/internal/fault"
)

// A profile is these two with a box's own rules between them. Of the rules for one
// operation the last that matches wins, and one that names the operation wins over
// one that has it by a *.
var (
	//go:embed base.sb
	firstRules string
	//go:embed last.sb
	lastRules string
)

const (
	// maxPath is macOS's own limit. maxPaths keeps the time to compile a profile
	// within seconds.
	maxPath, maxPaths = 1023, 2000

	// dataVolume is where the volume behind /Users and /private is mounted.
	dataVolume = "/System/Volumes/Data"

	reading = "file-read* file-map-executable process-exec* file-clone"
	writing = "file-write* file-link"
)

// access is what a box may do at and beneath a path.
type access int

const (
	masked access = iota
	readOnly
	writable
	// own is writable, and belongs to the box alone, so that any socket there is its own.
	own
)

// place is a path as the kernel spells it. The deepest place above a file decides,
// and among equals the last.
type place struct {
	path string
	access
}

// walls is all that differs between the profiles of two boxes.
type walls struct {
	places  []place
	sockets []string // the supervisor's, by path
	ports   []int    // the supervisor's, on loopback
	servers []int    // the box's own
	// mark is the name of a Mach service that does not exist, and that only this
	// box may look up. By it the supervisor knows the box's processes.
	mark string
}

// profile is a text in which no path occurs, and the parameters that it refers to.
type profile struct {
	text   strings.Builder
	params []string
}

func (p *profile) rule(format string, args ...any) { fmt.Fprintf(&p.text, "("+format+")\n", args...) }

// param returns the expression that stands for value.
func (p *profile) param(value string) string {
	p.params = append(p.params, value)
	return fmt.Sprintf(`(param "P%d")`, len(p.params)-1)
}

// arguments are those of sandbox-exec, up to the command.
func (p *profile) arguments() []string {
	args := []string{"-p", p.text.String()}
	for i, value := range p.params {
		args = append(args, "-D", fmt.Sprintf("P%d=%s", i, value))
	}
	return append(args, "--")
}

func within(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

func (w walls) profile() (*profile, error) {
	places := slices.Clone(w.places)
	slices.SortStableFunc(places, func(a, b place) int { return cmp.Compare(strings.Count(a.path, "/"), strings.Count(b.path, "/")) })
	if err := w.check(); err != nil {
		return nil, err
	}
	p := &profile{}
	p.text.WriteString(firstRules + "\n")
	p.rule("allow mach-lookup (global-name %s)", p.param(w.mark))
	for _, at := range places {
		p.place(at)
	}
	for _, name := range pins(places) {
		p.rule("deny file-write-unlink (literal %s)", p.param(name))
	}
	for _, socket := range w.sockets {
		p.rule("allow network-outbound (remote unix-socket (subpath %s))", p.param(socket))
	}
	for _, port := range w.ports {
		// The same port of ::1 may be another program's.
		p.rule(`allow network-outbound (remote tcp4 "localhost:%d")`, port)
	}
	for _, port := range w.servers {
		p.rule(`allow network-outbound (remote tcp "localhost:%d")`, port)
		p.rule(`allow network-bind network-inbound (local tcp "localhost:%d")`, port)
	}
	p.text.WriteString(lastRules)
	return p, nil
}

// place says yes or no to every operation, so that nothing above it shows through.
func (p *profile) place(at place) {
	beneath := "(subpath " + p.param(at.path) + ")"
	from := func(least access) string {
		if at.access >= least {
			return "allow"
		}
		return "deny"
	}
	p.rule("%s %s %s", from(readOnly), reading, beneath)
	p.rule("%s %s %s", from(writable), writing, beneath)
	p.rule("%s network-bind network-inbound (local unix-socket %s)", from(own), beneath)
	p.rule("%s network-outbound (remote unix-socket %s)", from(own), beneath)
}

// pins lists what must not be renamed or removed. A rule goes by the path, so moving
// a folder would carry a masked file out from under it, and a link in place of a
// writable folder would lead the next run, or the supervisor, elsewhere.
func pins(places []place) (pinned []string) {
	open := map[string]bool{}
	for _, at := range places {
		if at.access >= writable {
			open[at.path] = true
			pinned = append(pinned, at.path)
		}
	}
	for _, at := range places {
		var above []string
		for dir := path.Dir(at.path); dir != "/"; dir = path.Dir(dir) {
			if open[dir] {
				pinned, above = append(pinned, above...), nil
			}
			above = append(above, dir)
		}
	}
	slices.Sort(pinned)
	return slices.Compact(pinned)
}

// check refuses a path that could match nothing, which for a mask would fail open.
func (w walls) check() error {
	names := slices.Clone(w.sockets)
	for _, at := range w.places {
		if at.access != masked && within(dataVolume, at.path) {
			return fault.New("%s holds all users' files a second time, where no hidden path is known by its name", at.path).Hint("name a narrower path")
		}
		names = append(names, at.path)
	}
	if len(names) > maxPaths {
		return fault.New("the box has %d granted and hidden paths, and a Seatbelt profile is limited to %d", len(names), maxPaths).
			Hint("name folders in place of the files in them")
	}
	for _, name := range names {
		if !path.IsAbs(name) || name == "/" || path.Clean(name) != name || len(name) > maxPath || strings.Contains(name, "\x00") {
			return fault.New("a Seatbelt profile cannot name %.200q", name).Hint("use a real path below /, of at most %d bytes", maxPath)
		}
	}
	return nil
}

// profileDigest changes with the fixed rules, and with any kind of generated one.
func profileDigest() string {
	sample := walls{
		places:  []place{{"/a", own}, {"/b", writable}, {"/b/c/d", masked}, {"/e", readOnly}},
		sockets: []string{"/s"}, ports: []int{1}, servers: []int{2},
	}
	p, _ := sample.profile() // it is valid
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(p.text.String())))
}
