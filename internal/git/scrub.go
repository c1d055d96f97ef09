package git

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/sys"
)

// Scrubbed maps each configuration file of the repository that a box must not
// see as it is, by its real path, to what the box gets instead: the same
// settings without credentials, and without signing, as the key stays outside.
// It covers other worktrees, submodules, and includes in the git directory.
func (r *Repo) Scrubbed() (map[string][]byte, error) {
	s := scrubber{repo: r, seen: map[string]bool{}, clean: map[string][]byte{}}
	if err := r.walkDirs(s.gitDir); err != nil {
		return nil, fault.New("check git's configuration for credentials: %w", err).Hint("Mend that file; git cannot use it either.")
	}
	return s.clean, nil
}

type scrubber struct {
	repo  *Repo
	seen  map[string]bool
	clean map[string][]byte
}

func (s *scrubber) gitDir(dir string) error {
	for _, name := range []string{"/config", "/config.worktree"} {
		if err := s.file(dir + name); err != nil {
			return err
		}
	}
	return nil
}

func (s *scrubber) file(path string) error {
	data, err := readFile(path, maxConfig)
	if absent(err) || os.IsPermission(err) {
		return nil
	} else if err != nil {
		return err
	}
	target, err := sys.Resolve(path)
	if err != nil || s.seen[target] || !within(target, s.repo.Common) {
		return err
	}
	s.seen[target] = true
	settings, err := parseConfig(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, set := range settings {
		if set.includes() && !strings.HasPrefix(set.value, "~") {
			included, _ := sys.Resolve(includePath(path, set.value, ""))
			if !within(included, s.repo.Common) {
				continue
			}
			if err := s.file(included); err != nil {
				return err
			}
		}
	}
	if clean, differs := scrubText(data, settings); differs {
		s.clean[target] = clean
	}
	return nil
}

// ScrubConfig does to the text of one configuration file what Scrubbed does.
func ScrubConfig(data []byte) ([]byte, error) {
	settings, err := parseConfig(data)
	if err != nil {
		return nil, err
	}
	data, _ = scrubText(data, settings)
	return data, nil
}

func scrubText(data []byte, settings config) (text []byte, differs bool) {
	// Formatting drops comments, where old URLs tend to stay behind.
	if clean := scrub(settings); !slices.Equal(clean, settings) || scrubURLs(string(data)) != string(data) {
		return clean.format(), true
	}
	return data, false
}

func scrub(settings config) config {
	clean := make(config, 0, len(settings))
	for _, s := range settings {
		if !secret(s) && !signs(s) {
			s.sub, s.value = scrubURLs(s.sub), scrubURLs(s.value)
			clean = append(clean, s)
		}
	}
	return clean
}

func signs(s setting) bool {
	return (s.key == "gpgsign" || s.is("tag", "forcesignannotated")) && s.enabled()
}

func secret(s setting) bool {
	switch s.key {
	case "extraheader", "cookiefile", "proxy", "sslkey", "sslcert", "proxysslkey", "proxysslcert", "sshcommand":
		return true
	}
	return s.section == "credential" || slices.ContainsFunc(
		[]string{"pass", "passwd", "password", "passphrase", "token", "secret", "apikey", "api-key"},
		func(word string) bool { return strings.HasSuffix(s.key, word) })
}

// scrubURLs takes the user, password and query out of each URL in text: a
// token often stands in the user's place. SSH keeps its user name.
func scrubURLs(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "://")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		out.WriteString("://")
		end := strings.IndexAny(after, " \t\r\n\"")
		if end < 0 {
			end = len(after)
		}
		url := after[:end]
		text = after[end:]
		// People paste passwords with "/" unescaped, so after "user:" the
		// last "@" counts wherever it is.
		authority, _, _ := strings.Cut(url, "/")
		if _, port, ok := strings.Cut(authority, ":"); ok && !strings.ContainsAny(authority, "@[") && strings.Trim(port, "0123456789") != "" {
			authority = url
		}
		if at := strings.LastIndexByte(authority, '@'); at >= 0 {
			if strings.HasSuffix(before, "ssh") {
				user, _, _ := strings.Cut(url[:at], ":")
				out.WriteString(user + "@")
			}
			url = url[at+1:]
		}
		url, _, _ = strings.Cut(url, "?")
		out.WriteString(url)
	}
}
