package journal

// Image is what a container was made from.
type Image struct {
	// Name is as the policy has it.
	Name string `json:"name"`
	// ID is the engine's id of the image that ran. An unpinned one always has it.
	ID       string `json:"id,omitempty"`
	Engine   string `json:"engine"`
	Unpinned bool   `json:"unpinned,omitempty"`
}
