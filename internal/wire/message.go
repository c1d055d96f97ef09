// Package wire is the protocol between the supervisor and the guest.
//
// A frame is a 4-byte little-endian length, one byte that counts the files
// attached to it, and an encoded Message. A conversation goes:
//
//	Setup         -> Ready, with the resolver's socket and the listeners
//	Find          -> Found, with the executable if it can be read
//	OpenTerminal  -> Terminal, with the master side
//	Spawn         -> Started, then any number of Stopped, then Exited
//	Signal           (no answer)
//	Clear         -> Cleared
//
// A box holds any number of runs at once. Each message from Find on has a
// number in Run, which the supervisor chooses and the answer repeats.
//
// Once the box is ready, these may come at any time. Knock and Execs are the guest's:
//
//	Dial          -> Dialed, with the connection if there is one
//	Knock         -> Admit, then Connection if it was allowed
//	Watch         -> Watching
//	Execs         -> Verdict for each that waits, which Withdraw may hasten
//	Refresh       -> Refreshed, on a stream that is attached
//	Restore       -> Restored, likewise
//
// Any of the first four may be answered by Failed instead. The guest ends, and with it
// every process in the box, when the supervisor's side of the stream closes.
//
// Whatever is a stream of bytes (stdio, the terminal, connections) is an
// attached file and never part of a message. A guest always speaks over Unix,
// which passes the descriptor. Where none can reach the supervisor, a steward
// beside the guest keeps the files and relays their bytes, and the supervisor's
// Conn is over a Carrier: see package tunnel.
package wire

import "net/netip"

// Version must be the same at both ends.
const Version = 3

// Message holds exactly one of its pointers.
type Message struct {
	Run int64

	Setup        *Setup
	Find         *Find
	OpenTerminal *OpenTerminal
	Spawn        *Spawn
	Signal       *Signal
	Clear        *Clear
	Dial         *Dial
	Admit        *Admit
	Refresh      *Refresh
	Watch        *Watch
	Verdict      *Verdict
	Restore      *Restore

	Ready      *Ready
	Found      *Found
	Terminal   *Terminal
	Started    *Started
	Stopped    *Stopped
	Exited     *Exited
	Cleared    *Cleared
	Failed     *Failed
	Dialed     *Dialed
	Knock      *Knock
	Connection *Connection
	Refreshed  *Refreshed
	Watching   *Watching
	Execs      []Exec
	Withdraw   *Withdraw
	Restored   *Restored
}

// Setup has the guest build the view and confine itself. Attached files come
// in pairs, the task lists of a version 1 cgroup and of its parent: the guest
// joins the first now and goes back to the second as it ends.
type Setup struct {
	Version  int
	Hostname string
	Mounts   []Mount  // parents before children
	Resolver string   // a UDP address on the box's loopback
	Listen   []string // TCP addresses there, or paths of Unix sockets
	// Processes, if not zero, is set as the limit on the user's processes
	// in the box, on top of the guest's own threads.
	Processes int
	// FewProcesses says that the limit, by whatever means, may be soon reached.
	FewProcesses bool
	// Landlock is false only when the operator has waived it.
	Landlock bool
	Watch    Watch
	// Export, if set, is a directory of the view whose files no command may open
	// but one that Exports.
	Export string
}

// Ready reports the finished box. It is the guest's word; a backend measures
// what it can from outside.
type Ready struct {
	LandlockABI int  // 0 unless a probe was refused
	Knocks      bool // connections by address reach the supervisor
	// Doorless says that the box shares the host's network, so the guest listens
	// nowhere. What is meant for Setup.Listen comes as a Connection with that
	// address, and so do questions over TCP for Setup.Resolver.
	Doorless bool
}

// Find looks a command up as a shell would.
type Find struct {
	Name string
	Path string // the value of PATH
	Dir  string // the working directory
}

// Found is the answer to Find.
type Found Program

// OpenTerminal gives a run a terminal.
type OpenTerminal struct{}

// Terminal is the answer to OpenTerminal.
type Terminal struct{}

// Spawn starts the command. One file is attached for each of stdin, stdout
// and stderr that is not the terminal.
type Spawn struct {
	Path       string
	Argv       []string
	Env        []string
	Dir        string
	OnTerminal [3]bool
	// Foreground gives the command the terminal at once. Without it, the
	// command stops when it first needs the terminal.
	Foreground bool
	// DeadlineMS, if not zero, is when the guest kills the run by itself.
	// It stands in for a supervisor that is suspended.
	DeadlineMS int64
	// Approved is as in Verdict. The guest does not ask about this command.
	Approved bool
	// Exports says that the command is the file server for Setup.Export.
	// If it Chroots, it starts with the capabilities to do that and to shed them.
	Exports, Chroots bool
}

// Started is the answer to Spawn.
type Started struct{}

// Audience says who gets a signal.
type Audience int

// The audiences of a Signal.
const (
	Command    Audience = iota // the command alone
	Job                        // its process group
	Foreground                 // its process group, which gets the terminal first
	Offspring                  // every process of the run
	Everyone                   // every process in the box
)

// Signal sends a signal inside the box.
type Signal struct {
	Number int
	To     Audience
}

// Stopped says that a signal suspended the command.
type Stopped struct{ Signal int }

// Clear kills the processes of one run, or with a zero Run all in the box.
type Clear struct {
	Run int64
	// GraceMS is how long they first have to end by themselves.
	GraceMS int64
}

// Cleared says that they have ended.
type Cleared struct{}

// Exited says that the command has ended. What it started may run on.
type Exited struct {
	Code   int
	Signal int // not zero if a signal ended the command
}

// OwnAddress is the box's second address, in the range of the stand-ins that
// its resolver gives out. That range is reserved for benchmarks (RFC 2544).
func OwnAddress() netip.Prefix { return netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18, 0, 1}), 15) }

// Dial asks for a connection to a port on the box's loopback.
type Dial struct {
	ID   int64
	Port int
}

// Dialed is the answer to Dial.
type Dialed struct{ ID int64 }

// Knock says that a process wants to connect to an address outside the box.
type Knock struct {
	ID      int64
	Address string
}

// Admit is the answer to Knock. It only chooses what the process is told: the
// supervisor judges each Connection by itself.
type Admit struct {
	ID      int64
	Allowed bool
}

// Connection hands over the far end of a connection meant for Address.
type Connection struct{ Address string }

// Failed answers a request that could not be met.
type Failed struct {
	Cause string
	Errno int
	// Overlays lists the targets at which the kernel refused an overlay.
	Overlays []string
}

func (f *Failed) Error() string { return f.Cause }
