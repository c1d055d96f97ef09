package box

import (
	"os"
	"path/filepath"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/view"
)

// linkInHome gives a box's home its links. What the box keeps under such a name
// stays, but for the empty mount point of another backend.
func (b *Box) linkInHome(links []view.Link) error {
	if b.unlinkInHome(); len(links) == 0 {
		return nil
	}
	if err := fsx.ReplaceUnsynced(b.linksFile(), encodeLinks(links), 0o600); err != nil {
		return err
	}
	top, err := fsx.Open(filepath.Join(b.data, "home"))
	if err != nil {
		return err
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	for _, link := range links {
		name := link.Name
		for i := range name {
			if name[i] == '/' {
				_ = tree.At(name[:i], (*fsx.Dir).Mkdir)
				tree.Reset()
			}
		}
		err := tree.At(name, func(dir *fsx.Dir, base string) error {
			switch st, _ := dir.Lstat(base); {
			case st.Kind == fsx.Directory:
				_ = dir.Rmdir(base)
			case st.Kind == fsx.File && st.Size == 0:
				_ = dir.Unlink(base)
			}
			return dir.Symlink(link.To, base)
		})
		// All else is still at its real path, if the box has put something in the way.
		if err != nil && link.Volume {
			return fault.New("a volume cannot be at ~/%s, since the box's home has something else there or on the way", name).
				Hint("remove that in a run without the volume, or use another box with --box NAME")
		}
	}
	return nil
}

// unlinkInHome takes those links out, since the next run may be shown less.
func (b *Box) unlinkInHome() {
	record, err := os.ReadFile(b.linksFile())
	if err != nil {
		return
	}
	defer os.Remove(b.linksFile())
	top, err := fsx.Open(filepath.Join(b.data, "home"))
	if err != nil {
		return
	}
	defer top.Close()
	tree := fsx.NewTree(top)
	defer tree.Reset()
	for _, link := range decodeLinks(string(record)) {
		_ = tree.At(link.Name, func(dir *fsx.Dir, base string) error {
			if to, err := dir.Readlink(base); err != nil || to != link.To {
				return err
			}
			return dir.Unlink(base)
		})
	}
}

// linksFile lists the links while they are there, for whoever finds the box after a
// kill. It has linksHeader and then each name and target, all ended by a NUL.
func (b *Box) linksFile() string { return filepath.Join(b.data, "links") }

const linksHeader = "cordon-links 1\x00"

func encodeLinks(links []view.Link) []byte {
	record := []byte(linksHeader)
	for _, link := range links {
		record = append(record, link.Name+"\x00"+link.To+"\x00"...)
	}
	return record
}

func decodeLinks(record string) (links []view.Link) {
	rest, ok := strings.CutPrefix(record, linksHeader)
	for fields := strings.Split(rest, "\x00"); ok && len(fields) > 2; fields = fields[2:] {
		if filepath.IsLocal(fields[0]) {
			links = append(links, view.Link{Name: fields[0], To: fields[1]})
		}
	}
	return links
}
