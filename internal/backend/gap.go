package backend

// Gap is a boundary of the native backend's that another does not claim. No key
// asks for one, so nothing is refused; `cordon redteam` says "not enforced". The
// text completes "the NAME backend cannot".
type Gap string

// The gaps.
const (
	HostArguments Gap = "hide the arguments of the host's processes"
	HostMetadata  Gap = "guard the modes and times of the host's files"
	HostSockets   Gap = "keep a box from the host's Unix sockets"
	ExecFilter    Gap = "stop a program from starting"
	SystemCalls   Gap = "filter system calls"
	RealKeys      Gap = "be given a real key, so none is there to redact"
)

// GapsOf returns what b declares with a method Gaps. One without it claims all.
func GapsOf(b Backend) []Gap {
	if gapped, ok := b.(interface{ Gaps() []Gap }); ok {
		return gapped.Gaps()
	}
	return nil
}
