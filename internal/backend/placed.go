package backend

// Placed is a Backend that must be told where cordon's state and the project are.
type Placed interface {
	In(state, project string) Backend
}
