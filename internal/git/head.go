package git

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"cordon/internal/fsx"
)

// Head is what is checked out.
type Head struct {
	Ref    string // such as "refs/heads/main"; empty when detached
	Commit string // in hex; empty on a branch that has no commit yet
}

const (
	maxSymrefs    = 5 // as in git
	maxPackedRefs = 1 << 30
	// reftableHead is what the HEAD file holds when refs are kept in a reftable.
	reftableHead = "refs/heads/.invalid"
)

// Head reads HEAD. It runs git only in a repository that uses reftable.
func (r *Repo) Head() (Head, error) {
	var head Head
	value, err := os.Readlink(r.Dir + "/HEAD") // core.preferSymlinkRefs
	if err == nil {
		value = "ref: " + value
	} else {
		value, err = readLine(r.Dir + "/HEAD")
	}
	for range maxSymrefs {
		if err != nil {
			return Head{}, fmt.Errorf("read git's HEAD: %w", err)
		}
		ref, symbolic := strings.CutPrefix(value, "ref:")
		if !symbolic {
			if head.Commit = strings.TrimSpace(value); IsID(head.Commit) || value == "" && head.Ref != "" {
				return head, nil
			}
			break
		}
		if head.Ref = strings.TrimSpace(ref); head.Ref == reftableHead {
			return r.headFromGit()
		}
		if !IsRef(head.Ref) {
			break
		}
		value, err = r.readRef(head.Ref)
	}
	return Head{}, fmt.Errorf("%s/HEAD leads to neither a branch nor a commit", r.Dir)
}

// readRef returns "" for a ref that does not exist.
func (r *Repo) readRef(name string) (string, error) {
	value, err := readLine(r.Common + "/" + name)
	if !absent(err) && !errors.Is(err, fsx.ErrIrregular) {
		return value, err
	}
	f, _, err := fsx.OpenRegular(r.Common+"/packed-refs", fsx.Follow)
	if absent(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	suffix := []byte(" " + name)
	lines := bufio.NewScanner(io.LimitReader(f, maxPackedRefs))
	for lines.Scan() {
		if id, ok := bytes.CutSuffix(lines.Bytes(), suffix); ok {
			return string(id), nil
		}
	}
	return "", lines.Err()
}

func (r *Repo) headFromGit() (Head, error) {
	ask := func(args ...string) (string, error) {
		out, err := Output(r.Command(args...))
		if exit := (*exec.ExitError)(nil); errors.As(err, &exit) && exit.ExitCode() == 1 {
			return "", nil // detached, or unborn
		}
		return strings.TrimSpace(string(out)), err
	}
	ref, refErr := ask("symbolic-ref", "-q", "HEAD")
	commit, err := ask("rev-parse", "-q", "--verify", "HEAD")
	return Head{Ref: ref, Commit: commit}, errors.Join(refErr, err)
}

// IsID reports whether s is a full SHA-1 or SHA-256 object name.
func IsID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// IsRef reports whether name lies under refs/ and passes git check-ref-format.
func IsRef(name string) bool {
	if !strings.HasPrefix(name, "refs/") || strings.HasSuffix(name, ".") ||
		strings.Contains(name, "..") || strings.Contains(name, "@{") || strings.ContainsAny(name, "~^:?*[\\\x7f") ||
		strings.ContainsFunc(name, func(c rune) bool { return c <= ' ' }) {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return true
}
