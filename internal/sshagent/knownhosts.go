package sshagent

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"cordon/internal/text"
)

const maxKnownHosts = 32 << 20

// KnownHostsFiles returns the files that ssh reads by default.
func KnownHostsFiles(home string) []string {
	user := filepath.Join(home, ".ssh", "known_hosts")
	return []string{user, user + "2", "/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"}
}

const markerAuthority, markerRevoked = "@cert-authority", "@revoked"

// entry is a line of known_hosts; see sshd(8). The library's reader gives up
// on a file with one bad line, and cannot say which hosts have a key.
type entry struct {
	marker  string
	hosts   string // patterns with commas between, or one hashed name
	keyType string
	key     []byte
}

func readKnownHosts(files []string) (entries []entry, err error) {
	for _, name := range files {
		f, err := os.Open(name)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err // it may revoke a key that another file trusts
		}
		data, err := io.ReadAll(io.LimitReader(f, maxKnownHosts+1))
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, err
		}
		if len(data) > maxKnownHosts {
			return nil, fmt.Errorf("%s is over %s", name, text.Size(maxKnownHosts))
		}
		entries = append(entries, parseKnownHosts(data)...)
	}
	return entries, nil
}

// parseKnownHosts skips what it cannot read, as ssh does.
func parseKnownHosts(data []byte) (entries []entry) {
	for line := range strings.Lines(string(bytes.TrimPrefix(data, []byte("\ufeff")))) {
		var e entry
		fields := strings.Fields(line)
		if len(fields) > 0 && (fields[0] == markerAuthority || fields[0] == markerRevoked) {
			e.marker, fields = fields[0], fields[1:]
		}
		if len(fields) < 3 || fields[0][0] == '#' || fields[0][0] == '@' {
			continue
		}
		var err error
		if e.key, err = base64.StdEncoding.DecodeString(fields[2]); err == nil {
			e.hosts, e.keyType = fields[0], fields[1]
			entries = append(entries, e)
		}
	}
	return entries
}

// patterns returns none for a hashed entry.
func (e entry) patterns() []string {
	if e.hosts[0] == '|' {
		return nil
	}
	return strings.Split(strings.ToLower(e.hosts), ",")
}

// matches takes a name as known_hosts spells it: host, or [host]:port.
func (e entry) matches(name string) bool {
	if hashed, ok := strings.CutPrefix(e.hosts, "|1|"); ok {
		encodedSalt, want, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == want
	}
	matched := false
	for _, pattern := range e.patterns() {
		pattern, negated := strings.CutPrefix(pattern, "!")
		// Of the characters special to path.Match, ssh knows only * and ?.
		pattern = strings.ReplaceAll(strings.ReplaceAll(pattern, `\`, `\\`), "[", `\[`)
		if ok, _ := path.Match(pattern, name); ok && negated {
			return false
		} else if ok {
			matched = true
		}
	}
	return matched
}
