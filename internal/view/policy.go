package view

import (
	"path/filepath"

	"cordon/internal/wire"
)

// policyFiles makes the project's file read-only and masks the machine's. Where
// there is none it costs nothing, and leaves nothing in the project.
func (b *builder) policyFiles() {
	if path := b.Policy.ProjectFile; path != "" {
		b.add("the project's policy", wire.Mount{Kind: wire.Frozen, Target: path}, path)
	}
	if path := b.Policy.MachineFile; path != "" {
		b.secrets = append(b.secrets, filepath.Dir(path))
	}
}
