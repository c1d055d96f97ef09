package carry

import (
	"errors"
	"os"
	"strings"
	"testing"
)

// The sample is a project, a box that was pushed and a far side on which a run has
// then changed a, deleted d/b and added c. In staged/ the box has gone on to fetch that.
const sample = "testdata/v1"

func openSample(t *testing.T) *rig {
	dir := scratch(t)
	must(t, os.CopyFS(dir, os.DirFS(sample)))
	return rigIn(t, dir, false)
}

func (r *rig) hasTheSamplesWork() {
	if got := r.pending(); got.names() != "a c d d/e" || !strings.HasSuffix(got["a"], "changed\n") || r.account.Unfetched {
		r.Fatal(got)
	}
}

func TestWorkIsFetchedBetweenTheFirstFormats(t *testing.T) {
	r := openSample(t)
	if len(readHashes(r.cargo.Hashes).old) != 3 {
		t.Error("the hashes cannot be read")
	}
	r.fetch()
	r.hasTheSamplesWork()
}

func TestAFetchStagedInTheFirstFormatIsFinished(t *testing.T) {
	r := openSample(t)
	must(t, os.Rename(r.dir+"/staged", r.dir+"/account/stage"))
	must(t, r.account.Finish(r.cargo.Layers))
	r.hasTheSamplesWork()
}

func TestNewerFormatsAreRefused(t *testing.T) {
	r := openSample(t)
	write(t, r.dir, "account/record.json", `{"version": 2, "roots": 1}`, "store/version", "2\n")
	_, accountErr := OpenAccount(r.dir + "/account")
	_, storeErr := OpenStore(r.dir+"/store", 0)
	if err := errors.Join(accountErr, storeErr); err == nil || strings.Count(err.Error(), "newer cordon") != 2 {
		t.Fatal(err)
	}
}
