package signing

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"cordon/internal/fault"
)

// Signer is a line of an allowed_signers file (see ssh-keygen(1)), or a plain
// public key.
type Signer struct {
	Key ssh.PublicKey
	// Name is the line's principals, or else the key's comment.
	Name string
	// Source is FILE:LINE.
	Source string

	namespaces    *string
	after, before time.Time
	authority     bool
}

// objection says why the line does not cover a seal at that time, or is "".
func (s Signer) objection(at time.Time) string {
	switch at = at.Truncate(time.Second); {
	case s.authority:
		return "trusts it only as a certificate authority"
	case s.namespaces != nil && !matchesList(*s.namespaces, Namespace):
		return "does not give it the namespace " + Namespace
	case at.Before(s.after):
		return "makes it valid only after " + s.after.Format(time.RFC3339)
	case !s.before.IsZero() && at.After(s.before):
		return "has it expire at " + s.before.Format(time.RFC3339)
	}
	return ""
}

// matchesList matches a pattern-list of ssh_config(5), where only * and ? are special.
func matchesList(list, name string) (matched bool) {
	for pattern := range strings.SplitSeq(list, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if ok, _ := path.Match(strings.NewReplacer(`\`, `\\`, "[", `\[`).Replace(pattern), name); ok && negated {
			return false
		} else if ok {
			matched = true
		}
	}
	return matched
}

// ReadSigners reads the files that a verifier names.
func ReadSigners(paths ...string) (all []Signer, err error) {
	for _, path := range paths {
		signers, err := readSigners(path)
		if err != nil {
			return nil, fault.Usage("cannot read the signers: %w", err).Hint("name a public key's .pub file, or an allowed_signers file, that you can read")
		}
		all = append(all, signers...)
	}
	return all, nil
}

func readSigners(path string) ([]Signer, error) {
	data, _, err := readText(path)
	if err != nil {
		return nil, err
	}
	return ParseSigners(path, data)
}

// ParseSigners returns at least one signer. A line that it cannot read is an
// error, and its text stays out of the message: it may be a private key.
func ParseSigners(name string, data []byte) (signers []Signer, err error) {
	const form = "each line is a public key as in a .pub file, or PRINCIPALS [OPTIONS] TYPE KEY as in allowed_signers"
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	for i, line := range strings.Split(lines, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		s, err := parseSigner(line)
		if s.Source = fmt.Sprintf("%s:%d", name, i+1); err != nil {
			return nil, fault.Usage("%s: %w", s.Source, err).Hint(form)
		}
		signers = append(signers, s)
	}
	if len(signers) == 0 {
		return nil, fault.Usage("%s holds no key", name).Hint(form)
	}
	return signers, nil
}

func parseSigner(line string) (s Signer, err error) {
	var before []string
	for len(before) <= 2 && line != "" {
		var word string
		word, line = cutUnquoted(line, " \t")
		encoded, comment := cutUnquoted(line, " \t")
		blob, _ := base64.StdEncoding.DecodeString(encoded)
		if s.Key, err = ssh.ParsePublicKey(blob); err != nil || s.Key.Type() != word {
			before = append(before, word)
			continue
		}
		switch {
		case len(before) == 0:
			s.Name = comment
			return s, nil
		case strings.Contains(before[0], `="`) || strings.EqualFold(before[0], "cert-authority"):
			// To take these for a name would drop what they restrict.
			return s, errors.New("the principals must come before the options")
		}
		s.Name = strings.Trim(before[0], `"`)
		return s, s.setOptions(strings.Join(before[1:], ""))
	}
	return s, errors.New("there is no public key in its place on this line")
}

// cutUnquoted cuts s at the first run of separators outside double quotes.
func cutUnquoted(s, separators string) (word, rest string) {
	quoted := false
	for i, r := range s {
		if r == '"' {
			quoted = !quoted
		} else if !quoted && strings.ContainsRune(separators, r) {
			return s[:i], strings.TrimLeft(s[i:], separators)
		}
	}
	return s, ""
}

func (s *Signer) setOptions(options string) (err error) {
	for seen := map[string]bool{}; options != "" && err == nil; {
		var option string
		option, options = cutUnquoted(options, ",")
		name, value, _ := strings.Cut(option, "=")
		value, opened := strings.CutPrefix(value, `"`)
		value, closed := strings.CutSuffix(value, `"`)
		switch name = strings.ToLower(name); {
		case seen[name]:
			err = fmt.Errorf("the option %s is given twice", name)
		case strings.EqualFold(option, "cert-authority"):
			s.authority = true
		case name != "namespaces" && name != "valid-after" && name != "valid-before":
			err = errors.New("the only options are namespaces, valid-after, valid-before and cert-authority")
		case !opened || !closed || strings.Contains(value, `"`):
			err = fmt.Errorf(`write the option as %s="VALUE"`, name)
		case name == "namespaces":
			s.namespaces = &value
		case name == "valid-after":
			s.after, err = ParseTime(value)
		default:
			s.before, err = ParseTime(value)
		}
		seen[name] = true
	}
	if err == nil && !s.before.IsZero() && !s.before.After(s.after) {
		return errors.New("valid-before is not later than valid-after")
	}
	return err
}

// ParseTime reads YYYYMMDD[HHMM[SS]] as OpenSSH does, in local time or with a
// Z in UTC. It also takes RFC 3339, in which a seal gives its time.
func ParseTime(s string) (time.Time, error) {
	const full = "20060102150405"
	digits, zone := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(s), "Z"), "UTC"), time.Local
	if len(digits) < len(s) {
		zone = time.UTC
	}
	t, err := time.Parse(time.RFC3339, s)
	if n := len(digits); n == 8 || n == 12 || n == 14 {
		t, err = time.ParseInLocation(full[:n], digits, zone)
	}
	if err != nil || t.Unix() <= 0 {
		return t, fmt.Errorf("%.40q is not a time: write it as 20260131, 202601311200Z or 2026-01-31T12:00:00Z", s)
	}
	return t, nil
}
