package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/testenv"
)

func TestTheReferenceIsCurrent(t *testing.T) {
	const docs = "../../docs"
	files, err := reference(docs)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, _ := os.ReadFile(filepath.Join(docs, name)); string(got) != want {
			t.Errorf("docs/%s is stale; run: go run ./tools/manual", name)
		}
	}
}

func TestManPagesDependOnTheDateAlone(t *testing.T) {
	date, err := manDate("1700000000")
	pages := manPages(date)
	if err != nil || !strings.HasPrefix(pages["cordon-audit-init.1"], `.TH "CORDON-AUDIT-INIT" 1 "2023-11-14"`) {
		t.Errorf("%v: %.80s", err, pages["cordon-audit-init.1"])
	}
	if !maps.Equal(pages, manPages(date)) {
		t.Error("two runs differ")
	}
	if _, hidden := pages["cordon-contain.1"]; hidden {
		t.Error("a hidden command has a page")
	}
	if _, err := manDate("today"); err == nil {
		t.Error("a word passed for a date")
	}
}

func TestGroffPrintsTheManPagesAsTheyAreMeant(t *testing.T) {
	testenv.Program(t, "groff")
	const hard = ".so x\n'br \\fB --a `b` ^~ é"
	source := ""
	for _, page := range manPages("2023-11-14") {
		source += page
	}
	var warnings strings.Builder
	groff := exec.Command("groff", "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=200n", "-rIN=0")
	groff.Stdin, groff.Stderr = strings.NewReader(source+".nf\n"+roff(hard)+"\n"), &warnings
	out, err := groff.Output()
	if err != nil || warnings.Len() > 0 {
		t.Fatalf("%v: %s", err, &warnings)
	}
	for _, want := range []string{hard, "cordon run -- go test ./...", "cordon drop exec 'git push*'"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("the pages lack %q", want)
		}
	}
}
