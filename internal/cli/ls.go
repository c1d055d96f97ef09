package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"cordon/internal/box"
	"cordon/internal/text"
)

type boxJSON struct {
	Name     string    `json:"name"`
	Project  string    `json:"project"`
	State    string    `json:"state"` // idle, warm, busy, damaged or project gone
	Problem  string    `json:"problem,omitempty"`
	Changes  int       `json:"changes"`
	Commits  int       `json:"commits"`
	LastUsed time.Time `json:"last_used"`
	Live     *liveJSON `json:"live,omitempty"`

	pending string
}

func (a *app) lsCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "ls",
		Short:   "List the project's boxes",
		Example: "  cordon ls --all",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return a.ls(all) },
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "list the boxes of every project")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) ls(all bool) error {
	project, p, err := a.loadToLook()
	if err != nil {
		return err
	}
	var boxes []*box.Box
	if all {
		boxes, err = box.AllBoxes(project.Host, p, a.note)
	} else {
		boxes, err = project.Boxes(p, a.note)
	}
	if err != nil {
		return err
	}
	listed := []boxJSON{}
	rows := [][]string{{"BOX", "STATE", "PENDING", "LAST USED", "PROJECT"}}
	for _, b := range boxes {
		j := describeBox(b)
		listed = append(listed, j)
		rows = append(rows, []string{j.Name, j.State, j.pending, ago(j.LastUsed), j.Project})
	}
	switch {
	case a.json:
		return a.printJSON(struct {
			Boxes []boxJSON `json:"boxes"`
		}{listed})
	case len(boxes) == 0:
		a.note("no boxes yet; `cordon run` makes one")
		return nil
	}
	return a.printTable(rows)
}

func describeBox(b *box.Box) boxJSON {
	j := boxJSON{Name: string(b.Name), Project: b.Root, State: "idle", LastUsed: b.LastUsed().UTC().Truncate(time.Second)}
	var busy bool
	var pending box.Pending
	_, err := b.Exists()
	if _, gone := os.Stat(b.Root); err == nil && gone != nil {
		j.State, j.pending = "project gone", "unknown"
		j.Problem = "its project has moved or gone; put it back to get at the box's work"
		return j
	}
	if err == nil {
		busy, err = b.Settle()
	}
	if err == nil {
		pending, err = b.Pending()
	}
	j.Changes, j.Commits, j.pending = len(pending.Changes()), len(pending.Git.Commits), describePending(pending)
	if busy {
		state, _ := b.Live() // a keeper that cannot answer is busy all the same
		j.Live = describeLive(state)
	}
	switch {
	case j.Live != nil && j.Live.Warm:
		j.State = "warm"
	case busy:
		j.State = "busy"
	case err != nil:
		j.State, j.Problem, j.pending = "damaged", err.Error(), "unknown"
	}
	return j
}

func ago(t time.Time) string {
	switch age := time.Since(t); {
	case age < time.Minute:
		return "just now"
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", int(age.Minutes()))
	case age < 48*time.Hour:
		return text.Count(int(age.Hours()), "hour") + " ago"
	default:
		return text.Count(int(age.Hours()/24), "day") + " ago"
	}
}
