package linuxguest

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"cordon/internal/fault"
)

func TestTheGuestIsThisProgramOrLiesBesideIt(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	self, beside := filepath.Join(dir, "cordon"), filepath.Join(dir, "cordon-linux-arm64")
	if _, err := find(self, "darwin", "arm64"); !strings.Contains(fault.HintOf(err), "GOOS=linux GOARCH=arm64") {
		t.Errorf("with none: %v", err)
	}
	static := program(elf.PT_PHDR, elf.PT_LOAD)
	for content, want := range map[string]string{
		static: "",
		program(elf.PT_PHDR, elf.PT_INTERP, elf.PT_LOAD): "linked dynamically",
		static[:100]:       "no such program",
		"\xcf\xfa\xed\xfe": "no such program",
		"":                 "no such program",
	} {
		for system, path := range map[string]string{"linux": self, "darwin": beside} {
			if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
				t.Fatal(err)
			}
			got, err := find(self, system, "arm64")
			if (got == path) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("on %s with %.20q: %q, %v; want %q", system, content, got, err, want)
			}
		}
	}
}

// program is an ELF file with these program headers, and nothing else.
func program(kinds ...elf.ProgType) string {
	header := elf.Header64{Phoff: 64, Phentsize: 56, Phnum: uint16(len(kinds))}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01")
	data, _ := binary.Append(nil, binary.LittleEndian, header)
	for _, kind := range kinds {
		data, _ = binary.Append(data, binary.LittleEndian, elf.Prog64{Type: uint32(kind)})
	}
	return string(data)
}

func FuzzLinkage(f *testing.F) {
	f.Add([]byte(program(elf.PT_INTERP, elf.PT_LOAD)))
	path := filepath.Join(f.TempDir(), "program")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		isELF, dynamic := linkage(path)
		if file, err := elf.NewFile(bytes.NewReader(data)); isELF && err == nil &&
			dynamic != slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Fatalf("dynamic: %t", dynamic)
		}
	})
}
