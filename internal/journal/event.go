package journal

// An Event is what one record says. Its strings may hold any bytes.
type Event interface {
	// Type is the record's "type" member.
	Type() string
}

// Header is the first record of every log. Open writes it.
type Header struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
}

// Start opens a run.
type Start struct {
	Argv             []string `json:"argv"`
	Dir              string   `json:"dir"`
	Executable       string   `json:"executable,omitempty"`
	ExecutableSHA256 string   `json:"executable_sha256,omitempty"`
	PolicyDigest     string   `json:"policy_digest"`
	GitHead          string   `json:"git_head,omitempty"`
	Backend          string   `json:"backend"`
	Workspace        string   `json:"workspace"`
	Throwaway        bool     `json:"throwaway,omitempty"`
	Harness          string   `json:"harness,omitempty"`
	// From is the harness on the host whose command this is.
	From string `json:"from,omitempty"`
	// Uncontained says that it ran on the host, with no walls.
	Uncontained bool `json:"uncontained,omitempty"`
	// Purpose is set if the configuration started the run, and Name is then
	// that of its setup step or service.
	Purpose string `json:"purpose,omitempty"`
	Name    string `json:"name,omitempty"`
	// Secrets lists the bindings of which the box has placeholders, and
	// Exposed the secrets of which it has the real values.
	Secrets []string `json:"secrets,omitempty"`
	Exposed []string `json:"exposed,omitempty"`
	// Layers maps each layer of containment to the state that was read back.
	Layers map[string]string `json:"layers,omitempty"`
	// Image is set for a container.
	Image *Image `json:"image,omitempty"`
}

// Network is a decision of the gateway.
type Network struct {
	Host    string `json:"host"`
	Port    int    `json:"port"`
	Allowed bool   `json:"allowed"`
	Reason  string `json:"reason,omitempty"`
	Address string `json:"address,omitempty"`
	// Count is how many like decisions the record stands for. Zero means one.
	Count int `json:"count,omitempty"`
}

// Exit closes a run.
type Exit struct {
	Code       int    `json:"code"`
	Reason     string `json:"reason,omitempty"`
	DurationMS int64  `json:"duration_ms"`
	Changes    int    `json:"changes"`
	// Uncounted says that the box lived on, and Changes was not worked out.
	Uncounted bool   `json:"uncounted,omitempty"`
	Output    Output `json:"output,omitzero"`
}

// Changes names a change set. Append keeps only the first 100 Paths, or as
// many as fit in 8 KiB; Digest and Count stand for the whole set.
type Changes struct {
	Digest string   `json:"digest,omitempty"`
	Count  int      `json:"count"`
	Paths  []string `json:"paths,omitempty"`
	// Commit is the git commit to which an apply brought a branch.
	Commit string `json:"commit,omitempty"`
}

// Apply says that changes were written to the project.
type Apply Changes

// Discard says that changes were dropped from the box.
type Discard Changes

// Undo says that the last Apply or Discard was taken back.
type Undo Changes

// Recover says that a writer died. The log writes it by itself.
type Recover struct {
	// Unattested is how many records just before this one were found with no
	// seal and no live writer. Anyone who could write the file may have
	// written them.
	Unattested int64 `json:"unattested"`
	// TornBytes and TornSHA256 describe an unfinished line that was dropped.
	TornBytes  int    `json:"torn_bytes,omitempty"`
	TornSHA256 string `json:"torn_sha256,omitempty"`
}

// Unknown is a record of a type that a later version added. Record.Line has
// its members.
type Unknown struct{ Name string }

// Type implements Event.
func (Header) Type() string { return "log" }

// Type implements Event.
func (Start) Type() string { return "start" }

// Type implements Event.
func (Network) Type() string { return "network" }

// Type implements Event.
func (Exit) Type() string { return "exit" }

// Type implements Event.
func (Apply) Type() string { return "apply" }

// Type implements Event.
func (Discard) Type() string { return "discard" }

// Type implements Event.
func (Undo) Type() string { return "undo" }

// Type implements Event.
func (Recover) Type() string { return "recover" }

// Type implements Event.
func (u Unknown) Type() string { return u.Name }

// closing reports whether e tells of something that has already happened and
// cannot be refused. Such a record may use the reserve on a full disk, so it
// comes back cut to size.
func closing(e Event) (Event, bool) {
	switch e := e.(type) {
	case Apply:
		return Apply(Changes(e).bounded()), true
	case Discard:
		return Discard(Changes(e).bounded()), true
	case Adopt:
		return Adopt{e.From, e.bounded()}, true
	case Undo:
		return Undo(Changes(e).bounded()), true
	case Uncontained:
		inner, urgent := closing(e.Event)
		return Uncontained{inner}, urgent
	case Exit, Down, Fetch:
		return e, true
	}
	return e, false
}

func (c Changes) bounded() Changes {
	const maxPaths, maxBytes = 100, 8 << 10
	size := 0
	for i, path := range c.Paths {
		if size += len(path); i == maxPaths || size > maxBytes {
			c.Paths = c.Paths[:i]
			break
		}
	}
	return c
}
