package ledger

import (
	"cmp"
	"strings"
	"unicode"
)

// classSize findings of one kind make a class.
const classSize = 3

// index finds a new claim's kin without a pass over all findings. Only filing needs it.
type index struct {
	size   int // how many findings it has
	filed  map[filing]*Finding
	places map[mark][]*Finding // those that were not filed as duplicates
	byKind map[string][]*Finding
}

// filing is the same for a report that a run, or a later try at its task, repeats.
type filing struct {
	task, title, quote string
	at                 Locator
}

// mark is a file with a title or with a quote.
type mark struct{ path, title, quote string }

func (c *Claim) filing(d *Dispatch) filing { return filing{d.Target, c.Title, c.Quote, c.Locator} }

func (c *Claim) marks() [2]mark {
	return [2]mark{{path: c.Locator.Path, quote: flatten(c.Quote)}, {path: c.Locator.Path, title: strings.ToLower(c.Title)}}
}

// kind is the one that the agent named, or else the title, whatever its case and punctuation.
func (c *Claim) kind() string {
	between := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(cmp.Or(c.Kind, c.Title)), between), " ")
}

// indexed brings the index up to date.
func (a *Audit) indexed() *index {
	x := &a.index
	if x.filed == nil {
		*x = index{0, map[filing]*Finding{}, map[mark][]*Finding{}, map[string][]*Finding{}}
	}
	for _, f := range a.Findings[x.size:] {
		if x.filed[f.filing(a.Dispatch(f.Dispatch))] = f; f.History[0].Status == Duplicate {
			continue
		}
		for _, m := range f.marks() {
			x.places[m] = append(x.places[m], f)
		}
		kind := f.kind()
		x.byKind[kind] = append(x.byKind[kind], f)
	}
	x.size = len(a.Findings)
	return x
}

// file adds a finding, unless that very one is there already.
func (a *Audit) file(c Claim, d *Dispatch, s Step) (f *Finding, added bool) {
	x := a.indexed()
	if old := x.filed[c.filing(d)]; old != nil {
		return old, false
	}
	f = &Finding{ID: nextID(findingLetter, a.Findings), Claim: c, Dispatch: d.ID}
	if d.Role == Auditor {
		f.Pass = d.Target
	}
	a.Findings = append(a.Findings, f)
	for _, m := range c.marks() {
		for _, old := range x.places[m] {
			if c.Locator.Line <= old.Locator.End && old.Locator.Line <= c.Locator.End {
				f.DuplicateOf = old.ID
				f.move(Duplicate, s)
				return f, true
			}
		}
	}
	f.move(Reported, s)
	a.classify(f, x.byKind[c.kind()])
	return f, true
}

// classify puts a finding in the class of the earlier ones of its kind, or makes that class.
func (a *Audit) classify(f *Finding, peers []*Finding) {
	if len(peers)+1 < classSize {
		return
	}
	class := a.Class(peers[0].Class)
	if class == nil {
		class = &Class{ID: nextID(classLetter, a.Classes), Kind: f.kind()}
		a.Classes = append(a.Classes, class)
		for _, peer := range peers {
			class.admit(peer)
		}
	}
	class.admit(f)
}

func (c *Class) admit(f *Finding) {
	if f.Class == "" {
		f.Class, c.Findings = c.ID, append(c.Findings, f.ID)
	}
}
