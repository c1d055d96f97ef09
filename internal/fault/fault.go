// Package fault is the error that a person reads: a cause, and on the next
// line what to do about it.
package fault

import (
	"errors"
	"fmt"
)

// Error is a cause with an optional next step.
type Error struct {
	cause error
	hint  string
	usage bool
}

// New formats a cause as fmt.Errorf does.
func New(format string, args ...any) *Error {
	return &Error{cause: fmt.Errorf(format, args...)}
}

// Usage is New for a mistake in flags, arguments or configuration.
func Usage(format string, args ...any) *Error {
	return &Error{cause: fmt.Errorf(format, args...), usage: true}
}

// Hint sets the next step, which may span several lines.
func (e *Error) Hint(format string, args ...any) *Error {
	e.hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.cause.Error() }

func (e *Error) Unwrap() error { return e.cause }

// HintOf returns the outermost next step in err's chain, or "".
func HintOf(err error) string {
	for e := (*Error)(nil); errors.As(err, &e); err = e.cause {
		if e.hint != "" {
			return e.hint
		}
	}
	return ""
}

// IsUsage reports whether err's chain holds an error made by Usage.
func IsUsage(err error) bool {
	for e := (*Error)(nil); errors.As(err, &e); err = e.cause {
		if e.usage {
			return true
		}
	}
	return false
}
