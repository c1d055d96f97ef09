package provider

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"cordon/internal/mockmodel"
	"cordon/internal/testenv"
)

// sorting rewrites each request's JSON with sorted keys, so that equal values
// are equal bytes.
func sorting(t *testing.T, h http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var value any
		if err := json.NewDecoder(r.Body).Decode(&value); err != nil {
			t.Error(err)
		}
		r.Body = io.NopCloser(bytes.NewReader([]byte(asJSON(value))))
		h.ServeHTTP(w, r)
	}
}

func asJSON(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func TestAgreesWithTheOfficialSDK(t *testing.T) {
	modules := filepath.Dir(filepath.Clean(os.Getenv("CORDON_TEST_AGENTS")))
	if _, err := os.Stat(filepath.Join(modules, "openai")); err != nil {
		testenv.Missing(t, "the SDKs of .ci/agents, beside the directory that CORDON_TEST_AGENTS names")
	}
	node := testenv.Program(t, "node")
	eachKind(t, func(t *testing.T, k Kind) {
		steps := []mockmodel.Step{
			{Fault: mockmodel.RateLimit},
			{Text: "Looking\nat it: ünï 🙂", Redacted: true, Usage: mockmodel.Usage{Input: 7, Output: 30, CacheWrite: 900},
				Calls: []mockmodel.Call{mockmodel.Bash(`echo "a\b"`), mockmodel.Bash("false")}},
			{Calls: []mockmodel.Call{mockmodel.Bash("go test")}, Usage: mockmodel.Usage{Input: 9, Output: 4, CacheRead: 900}},
			{Text: "Done, and", Truncated: true},
		}
		path := "/v1"
		if k == Anthropic {
			path, steps[1].Reasoning = "", " First <this>,\n\tthen that.\u2028 "
		}
		theirs, ours := mockmodel.NewScript(steps...), mockmodel.NewScript(steps...)

		cmd := exec.CommandContext(t.Context(), node, "testdata/peer.cjs", modules, string(k), serve(t, sorting(t, theirs))+path, testKey)
		cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir()}, t.Output()
		out, err := cmd.Output()
		must(t, err)
		var want []Turn
		must(t, json.Unmarshal(out, &want))

		c := open(t, config(k, serve(t, sorting(t, ours))+path, k.KeyName(), testKey))
		c.learnt.quirks = open(t, config(k, "", k.KeyName(), testKey)).learnt.get() // as for the provider's own server
		got := converse(t, c, new(hello()))
		equal(t, "turns", asJSON(got), asJSON(want))
		if len(ours.Asked()) != len(steps) || len(theirs.Asked()) != len(steps) {
			t.Fatalf("%d requests, and %d from the SDK", len(ours.Asked()), len(theirs.Asked()))
		}
		for i, sdk := range theirs.Asked() {
			mine := ours.Asked()[i]
			equal(t, "path", mine.Path, sdk.Path)
			equal(t, "body", string(mine.Body), string(sdk.Body))
			for _, name := range []string{"Authorization", "X-Api-Key", "Anthropic-Version", "Anthropic-Beta", "Content-Type", "Accept"} {
				equal(t, name, mine.Header[name], sdk.Header[name])
			}
		}
	})
}
