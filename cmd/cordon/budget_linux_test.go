package main

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Every run starts this binary twice, so it pays twice for all that is linked.
// Before raising a budget, measure with `go run ./bench/compare -rows start`.
const (
	maxSize      = 30 << 20
	maxInitBytes = 84 << 10
	// maxOwnInitBytes is for each of cordon's own packages.
	maxOwnInitBytes = 512
)

var linkedModules = []string{
	"filippo.io/edwards25519",
	"github.com/aymanbagabas/go-udiff",
	"github.com/godbus/dbus/v5",
	"github.com/pelletier/go-toml/v2",
	"github.com/spf13/cobra",
	"github.com/spf13/pflag",
	"github.com/tailscale/hujson",
	"golang.org/x/crypto",
	"golang.org/x/net",
	"golang.org/x/sys",
	"golang.org/x/term",
	"golang.org/x/text",
}

func TestStartUpBudgets(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "cordon")
	build := exec.Command("go", "build", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	order, allocated := traceInit(t, binary)

	t.Run("size", func(t *testing.T) {
		info, err := os.Stat(binary)
		if err != nil {
			t.Fatal(err)
		}
		if t.Log(info.Size(), "bytes"); info.Size() > maxSize {
			t.Errorf("the binary is over its budget of %d bytes", maxSize)
		}
	})
	t.Run("modules", func(t *testing.T) {
		info, err := buildinfo.ReadFile(binary)
		if err != nil {
			t.Fatal(err)
		}
		var linked []string
		for _, module := range info.Deps {
			linked = append(linked, module.Path)
		}
		if !slices.Equal(linked, linkedModules) {
			t.Errorf("the linked modules are now\n%s", strings.Join(linked, "\n"))
		}
	})
	t.Run("allocated at init", func(t *testing.T) {
		total := 0
		for name, bytes := range allocated {
			if total += bytes; strings.HasPrefix(name, "cordon/") && bytes > maxOwnInitBytes {
				t.Errorf("%s allocates %d bytes at init; make its tables on first use", name, bytes)
			}
		}
		if t.Log(total, "bytes"); total > maxInitBytes {
			t.Errorf("init is over its budget of %d bytes; GODEBUG=inittrace=1 shows where they go", maxInitBytes)
		}
	})
	// Go initialises packages by name, each once all that it imports is done.
	t.Run("order of init", func(t *testing.T) {
		for early, late := range map[string]string{"cordon/internal/backend/native/clone": "crypto/sha256", "cordon/internal/guest": "net"} {
			if at := slices.Index(order, early); at < 0 || at > slices.Index(order, late) {
				t.Errorf("%s is no longer initialised before %s; take back what it has come to import", early, late)
			}
		}
	})
}

// traceInit returns the packages that do anything at init, and the bytes that each allocates.
func traceInit(t *testing.T, binary string) (order []string, allocated map[string]int) {
	cmd := exec.Command(binary, "--version")
	cmd.Env = []string{"GODEBUG=inittrace=1", "GOMAXPROCS=2"}
	out, err := cmd.CombinedOutput()
	allocated = map[string]int{}
	for line := range strings.Lines(string(out)) {
		var name, at, took string
		var bytes int
		if _, err := fmt.Sscanf(line, "init %s %s ms, %s ms clock, %d bytes", &name, &at, &took, &bytes); err == nil {
			order, allocated[name] = append(order, name), bytes
		}
	}
	if err != nil || allocated["unicode"] == 0 {
		t.Fatalf("there is no trace of init: %v\n%s", err, out)
	}
	return order, allocated
}
