package keeper

// Borrow asks the keeper to record all that the box has done so far, and is
// answered by Lent. With Edit, the box is paused from then until the client sends
// Finish, which Done answers, or its connection ends.
type Borrow struct{ Edit bool }

// Lent is the answer to Borrow.
type Lent struct {
	// Current is false if the box holds work that the store does not show.
	Current bool
	// Mounted says that the pending work is a layer of a mounted overlay. For an
	// edit, the top of that is attached.
	Mounted bool
}
