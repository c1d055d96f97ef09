package cli

import (
	"bufio"
	"bytes"
	"io"
	"os"

	"cordon/internal/box"
	"cordon/internal/bundle"
	"cordon/internal/change"
	"cordon/internal/change/patch"
	"cordon/internal/text"
)

// spooled is the patch of the pending changes, in a file that has no name.
type spooled struct {
	bundle.Pending
	file     *os.File
	patch    *io.SectionReader
	warnings []string
}

// spoolPending writes the bytes that `cordon diff` would give to a pipe.
func (a *app) spoolPending(ignored bool) (s *spooled, err error) {
	const maxWarnings = 100
	b, set, busy, err := a.readChanges(nil, ignored)
	if err != nil {
		return nil, err
	}
	defer set.Close()
	d := &differ{app: a, set: set, files: patch.Files(set, true), format: b.PatchFormat()}
	if d.work, err = readWork(b, busy); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(b.Path, ".export-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = file.Close()
		}
	}()
	if err := os.Remove(file.Name()); err != nil {
		return nil, err
	}
	s = &spooled{file: file, Pending: bundle.Pending{Changes: len(set.Changes), Commits: len(d.work.Commits)}}
	out, warnings := bufio.NewWriterSize(file, 64<<10), 0
	err = d.each(func(diff *patch.Diff) error {
		d.warn(out, diff)
		for _, note := range diff.Notes {
			if warnings++; warnings <= maxWarnings {
				s.warnings = append(s.warnings, diff.Path+": "+note)
			}
		}
		return diff.Write(d.format, func(_ patch.Kind, line string) { _, _ = out.WriteString(line + "\n") }) // Flush reports it
	})
	if err != nil {
		return nil, err
	}
	if err := out.Flush(); err != nil {
		return nil, err
	}
	if warnings > maxWarnings {
		s.warnings = append(s.warnings, "Left out: "+text.Count(warnings-maxWarnings, "more warning"))
	}
	if s.Digest, err = d.digest(); err != nil {
		return nil, err
	}
	if s.Live = s.Digest == ""; b.Repo != nil {
		head, _ := b.Repo.Head() // a broken repository is still a project
		s.GitHead = head.Commit
	}
	size, err := file.Seek(0, io.SeekCurrent)
	s.patch = io.NewSectionReader(file, 0, size)
	return s, err
}

// keepApplied stores the patch of a plan that is about to be committed, for a
// later export. The bounds keep a large apply fast. Evidence without the patch
// says that it lacks it, so no failure here stops an apply.
func keepApplied(b *box.Box, plan *change.Plan) {
	const maxChanges, maxContent = 1000, 16 << 20
	content := int64(0)
	for _, c := range plan.Chosen {
		content += c.Old.Size + c.New.Size
	}
	if len(plan.Chosen) == 0 || len(plan.Chosen) > maxChanges || content > maxContent {
		return
	}
	d := &differ{set: plan.Set, format: b.PatchFormat()}
	for _, c := range plan.Chosen {
		d.files = append(d.files, patch.File{Change: c})
	}
	var out bytes.Buffer
	if d.each(func(diff *patch.Diff) error {
		return diff.Write(d.format, func(_ patch.Kind, line string) { out.WriteString(line + "\n") })
	}) != nil {
		return
	}
	if digest, err := plan.Digest(); err == nil {
		_ = bundle.Kept(b.Path).KeepApplied(digest, out.Bytes())
	}
}
