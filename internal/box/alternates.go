package box

import (
	"slices"

	"cordon/internal/text"
	"cordon/internal/view"
)

// warnOfAlternates names borrowed objects that the box cannot see. They are not
// shown unasked, since any folder can claim to borrow from the one next door.
func (b *Box) warnOfAlternates() {
	if b.Repo == nil {
		return
	}
	for _, dir := range b.Repo.Alternates() {
		shown := append([]string{b.Root, b.Repo.Common}, b.Policy.Read...)
		if !slices.ContainsFunc(shown, func(above string) bool { return view.Within(dir, above) }) {
			fix := "to show them: --read " + text.Shell(dir)
			if b.Policy.Backend.Far() {
				fix = "to have them sent: git repack -a && rm " + text.Shell(b.Repo.Common+"/objects/info/alternates")
			}
			b.Notify("this repository borrows objects that the box cannot see, so git may fail there; " + fix)
		}
	}
}
