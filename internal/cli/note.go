package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/agent/tool/notes"
	"cordon/internal/approve"
	"cordon/internal/fault"
	"cordon/internal/text"
)

type noteJSON struct {
	Name    string    `json:"name"`
	Written time.Time `json:"written,omitzero"`
	Box     string    `json:"box,omitempty"`
	Text    string    `json:"text,omitempty"`
	Error   string    `json:"error,omitempty"` // in place of the three above, if it cannot be read
}

func (a *app) noteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "note",
		Short:   "List, read or remove the notes that cordon agent keeps on the project",
		Example: "  cordon note ls\n  cordon note show build\n  cordon note rm build",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	ls := &cobra.Command{
		Use: "ls", Short: "List the project's notes", Example: "  cordon note ls --json", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return a.listNotes() },
	}
	show := &cobra.Command{
		Use: "show NAME", Short: "Print a note", Example: "  cordon note show build", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.showNote(args[0]) },
	}
	var all bool
	rm := &cobra.Command{
		Use: "rm NAME... | --all", Short: "Delete notes", Example: "  cordon note rm build\n  cordon note rm --all",
		RunE: func(_ *cobra.Command, names []string) error { return a.removeNotes(names, all) },
	}
	rm.Flags().BoolVarP(&all, "all", "a", false, "delete every note of the project")
	for _, sub := range []*cobra.Command{ls, show, rm} {
		a.jsonFlag(sub)
		cmd.AddCommand(sub)
	}
	return cmd
}

// openNotes lists the project's notes, and fails unless the wanted ones are among them.
func openNotes(wanted ...string) (store notes.Store, names []string, err error) {
	project, err := thisProject()
	if err != nil {
		return store, nil, err
	}
	store = notes.Store{Dir: project.NotesDir()}
	if names, err = store.Names(); err != nil {
		return store, nil, err
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return store, nil, fault.Usage("this project has no note called %.100q", name).Hint("`cordon note ls` lists them")
		}
	}
	return store, names, nil
}

func (a *app) listNotes() error {
	store, names, err := openNotes()
	if err != nil {
		return err
	}
	list, rows := []noteJSON{}, [][]string{{"NOTE", "WRITTEN", "BOX", "TEXT"}}
	for _, name := range names {
		n, err := store.Read(name)
		if err != nil {
			list, rows = append(list, noteJSON{Name: name, Error: err.Error()}), append(rows, []string{name, "-", "-", "(" + err.Error() + ")"})
			continue
		}
		list = append(list, noteJSON{Name: name, Written: n.Written, Box: n.Box, Text: n.Text})
		rows = append(rows, []string{name, n.Written.Local().Format(time.DateOnly), n.Box, approve.Shorten(n.FirstLine(), 80)})
	}
	switch {
	case a.json:
		return a.printJSON(struct {
			Notes []noteJSON `json:"notes"`
		}{list})
	case len(list) == 0:
		a.note("this project has no notes")
		return nil
	}
	return a.printTable(rows)
}

func (a *app) showNote(name string) error {
	store, _, err := openNotes(name)
	if err != nil {
		return err
	}
	n, err := store.Read(name)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(noteJSON{Name: name, Written: n.Written, Box: n.Box, Text: n.Text})
	}
	_, err = fmt.Fprintln(a.stdout, text.EscapeLines(strings.TrimSuffix(n.Text, "\n")))
	return err
}

func (a *app) removeNotes(names []string, all bool) error {
	if all == (len(names) > 0) {
		return fault.Usage("name the notes to delete, or give --all").Hint("`cordon note ls` lists them")
	}
	store, known, err := openNotes(names...)
	if err != nil {
		return err
	}
	removed := []string{}
	for _, name := range known {
		if !all && !slices.Contains(names, name) {
			continue
		}
		if failed := store.Delete(name); failed != nil {
			err = errors.Join(err, failed)
			continue
		}
		removed = append(removed, name)
		a.notef("removed note %s", name)
	}
	return errors.Join(err, a.printDone(removedJSON{removed}))
}
