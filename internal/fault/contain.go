package fault

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
)

// ErrBug is in the error that Contain makes of a panic.
var ErrBug = errors.New("a bug in cordon")

// Contain returns a panic of do as an error that says where it was. It is for a
// process that serves several parties, of which one must not end the others.
func Contain(do func() error) (err error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		var callers [16]uintptr
		frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
		at, more := frames.Next()
		for more && strings.HasPrefix(at.Function, "runtime.") {
			at, more = frames.Next()
		}
		err = fmt.Errorf("%w, at %s:%d: %v", ErrBug, at.File, at.Line, cause)
	}()
	return do()
}
