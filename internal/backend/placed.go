package backend

// Placed is a Backend that must be told where cordon's state and the project are.
type Placed interface {
	In(state, project string) Backend
}

// Slow is a Backend whose Start may take minutes, and says what it is waiting for.
type Slow interface {
	Telling(notify func(string)) Backend
}
