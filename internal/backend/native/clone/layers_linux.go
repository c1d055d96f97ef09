//go:build !ablation

package clone

// sharedNamespaces are those that a guest does not get anew. See wire.ViewOff.
const sharedNamespaces = 0
