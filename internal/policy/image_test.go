package policy

import (
	"strings"
	"testing"
)

func TestAnImageIsPinnedByAWholeDigestAlone(t *testing.T) {
	digest := "sha256:" + strings.Repeat("0a", 32)
	for spelled, want := range map[string]string{
		"debian@" + digest:                  "pinned",
		"Host.test:5000/a/b_c@" + digest:    "pinned",
		digest:                              "pinned",
		"debian":                            "loose",
		"host.test:5000/debian:12.1-Slim":   "loose",
		"debian:12@" + digest:               "a tag and a digest",
		"debian@" + digest[:70]:             "malformed digest",
		"debian@" + digest + "0":            "malformed digest",
		"debian@" + strings.ToUpper(digest): "malformed digest",
		"debian@sha512:" + digest[7:]:       "malformed digest",
		"debian@":                           "malformed digest",
		digest[:19]:                         "malformed digest",
		"@" + digest:                        "not the name",
		"--privileged":                      "not the name",
		"docker-archive:/tmp/a.tar":         "not the name",
		"docker://debian":                   "not the name",
		"a b":                               "not the name",
		"":                                  "not the name",
	} {
		var i Image
		got := "loose"
		if err := i.UnmarshalText([]byte(spelled)); err != nil {
			got = err.Error()
		} else if i.Pinned() {
			got = "pinned"
		}
		if got != want && (len(want) < 7 || !strings.Contains(got, want)) {
			t.Errorf("%q: %s; want %s", spelled, got, want)
		}
	}
}

func FuzzImage(f *testing.F) {
	f.Add("host.test:1/a:b@sha256:" + strings.Repeat("0", 64))
	f.Add("a/b:c")
	f.Fuzz(func(t *testing.T, spelled string) {
		var i Image
		if i.UnmarshalText([]byte(spelled)) != nil {
			return
		}
		if spelled[0] == '-' || strings.Trim(spelled, lower+upper+digits+"._-:/@") != "" {
			t.Fatalf("%q is not safe in a command", spelled)
		}
		if i.Pinned() && !strings.HasPrefix(spelled[len(spelled)-71:], digestPrefix) {
			t.Fatalf("%q counts as pinned", spelled)
		}
	})
}

func TestOnlyTheOperatorGivesUpAPinOrALimit(t *testing.T) {
	for _, line := range []string{"container.unpinned_image = true", "container.without_limit = ['memory']", "container.engine = 'docker'"} {
		if _, err := (stack{project: line, trusted: true}).merge(); err == nil || !strings.Contains(err.Error(), "cannot be set by a project") {
			t.Errorf("%s: %v", line, err)
		}
	}
	if p := (stack{project: "run.image = 'debian'"}).policy(t); p.Config.Run.Image != "" {
		t.Error("an untrusted project chose the image")
	}
	if p := (stack{machine: "container.unpinned_image = false", flags: "container.unpinned_image = true"}).policy(t); On(p.Config.Container.UnpinnedImage) {
		t.Error("a flag outranked the machine")
	}
}
