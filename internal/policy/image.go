package policy

import (
	"fmt"
	"slices"
	"strings"

	"cordon/internal/fault"
)

// Image names a container's image: NAME@sha256:DIGEST, an image's own id as
// sha256:DIGEST, or NAME[:TAG], which is not pinned.
type Image string

const (
	digestPrefix = "sha256:"
	digits       = "0123456789"
	lower        = "abcdefghijklmnopqrstuvwxyz"
	upper        = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// UnmarshalText accepts only what an engine can take for nothing but an image.
func (i *Image) UnmarshalText(b []byte) error {
	const longest = 512
	spelled := string(b)
	name, digest, hasDigest := strings.Cut(spelled, "@")
	if strings.HasPrefix(spelled, digestPrefix) {
		name, digest, hasDigest = "id", spelled, true
	}
	hex, isSHA256 := strings.CutPrefix(digest, digestPrefix)
	name, tag, hasTag := cutTag(name)
	switch {
	case len(spelled) > longest || !isImageName(name) || hasTag && !isWord(tag, lower+upper+digits+"_", ".-"):
		return fmt.Errorf("%.100q is not the name of an image: write it as NAME@sha256:DIGEST", spelled)
	case hasDigest && (!isSHA256 || len(hex) != 64 || !isWord(hex, digits+"abcdef", "")):
		return fmt.Errorf("%q has a malformed digest, which is sha256: and 64 hexadecimal digits in lower case; `%s` prints an image's", spelled, Image("NAME:TAG").Resolver(Podman))
	case hasDigest && hasTag:
		return fmt.Errorf("%q has a tag and a digest, and an engine would ignore the tag: write %s@%s, or see what the tag means now with `%s`",
			spelled, name, digest, Image(name+":"+tag).Resolver(Podman))
	}
	*i = Image(spelled)
	return nil
}

// cutTag tells a tag from a registry's port, which a slash follows.
func cutTag(s string) (name, tag string, found bool) {
	if colon := strings.LastIndexByte(s, ':'); colon > strings.LastIndexByte(s, '/') {
		return s[:colon], s[colon+1:], true
	}
	return s, "", false
}

func isImageName(name string) bool {
	parts := strings.Split(name, "/")
	if len(parts) > 1 {
		host, port, hasPort := strings.Cut(parts[0], ":")
		if !isWord(host, lower+upper+digits, "._-") || hasPort && !isWord(port, digits, "") {
			return false
		}
		parts = parts[1:]
	}
	return !slices.ContainsFunc(parts, func(part string) bool { return !isWord(part, lower+digits, "._-") })
}

// isWord reports whether s starts with one of first, and has only those and more.
func isWord(s, first, more string) bool {
	return s != "" && strings.Contains(first, s[:1]) && strings.Trim(s, first+more) == ""
}

// Pinned reports whether the name can only ever mean one image.
func (i Image) Pinned() bool { return i.IsID() || strings.Contains(string(i), "@") }

// IsID reports whether it is an image's id, which no registry can be asked for.
func (i Image) IsID() bool { return strings.HasPrefix(string(i), digestPrefix) }

// Resolver is the command that prints the pinned name of a pulled image.
func (i Image) Resolver(e Engine) string {
	return fmt.Sprintf("%s image inspect --format '{{index .RepoDigests 0}}' %s", e, i)
}

// CheckImage refuses --image where no image would run. One from a file is meant
// for whichever runs are in a container.
func (p *Policy) CheckImage() error {
	byFlag := func(e entry) bool { return e.byFlag && e.key.Name == "run.image" }
	if p.Backend != Container && p.Backend != Kubernetes && slices.ContainsFunc(p.entries, byFlag) {
		return fault.Usage("the %s backend runs no image, so it refuses --image", p.Backend).Hint("add --backend container")
	}
	return nil
}

// Project returns the directory of the project that the policy is for.
func (p *Policy) Project() string { return p.project }
