// Package all finds a backend by its name.
package all

import (
	"cordon/internal/backend"
	"cordon/internal/backend/container"
	"cordon/internal/backend/host"
	"cordon/internal/backend/kubernetes"
	"cordon/internal/backend/landlock"
	"cordon/internal/backend/native"
	"cordon/internal/backend/remote"
	"cordon/internal/backend/seatbelt"
	"cordon/internal/backend/vm"
	"cordon/internal/fault"
	"cordon/internal/policy"
)

// Named returns the backend that a policy names.
func Named(name policy.BackendName) backend.Backend {
	switch name {
	case policy.Native, "":
		return native.Backend{}

	case policy.Landlock:
		return landlock.Backend{}

	case policy.Container:
		return container.Backend{}

	case policy.VM:
		return vm.Backend{}

	case policy.Seatbelt:
		return seatbelt.Backend{}

	case policy.Remote:
		return remote.Backend{}

	case policy.Kubernetes:
		return kubernetes.Backend{}

	case policy.Host:
		return host.Backend{}
	}
	return backend.Absent{Why: fault.New("this cordon has no %s backend", name)}
}

// In is Named, for a backend that may need to know where cordon's state and the project are.
func In(name policy.BackendName, state, project string) backend.Backend {
	walls := Named(name)
	if placed, ok := walls.(backend.Placed); ok {
		return placed.In(state, project)
	}
	return walls
}
