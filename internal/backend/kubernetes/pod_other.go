//go:build !linux

package kubernetes

// InPod returns: a pod runs Linux.
func InPod() {}
