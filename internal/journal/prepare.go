package journal

// Prepare has encoding/json learn the records of every run. A caller with time on
// its hands saves that much later.
func Prepare() {
	for _, e := range []Event{Start{}, Exit{}} {
		_, _ = marshal(e)
	}
}
