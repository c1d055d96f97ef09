package box

import (
	"cmp"
	"os"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/signing"
	"cordon/internal/view"
)

// OpenLog opens the box's log for writing. Closing it seals it. It refuses a
// key that cannot sign, or that the box could get at.
func (b *Box) OpenLog() (*journal.Log, error) {
	keys := b.sealing()
	if err := b.refuseExposedKey(keys); err != nil {
		return nil, err
	}
	log, err := journal.Open(b.Path, keys)
	if err == nil {
		b.observe(log)
	}
	return log, err
}

// tryKey refuses a run that would join a box whose key has gone since it came up.
func (l *liveBox) tryKey() error {
	log, err := l.log()
	if err != nil {
		return err
	}
	return log.TryKey()
}

func (b *Box) sealing() signing.Config {
	seal := b.Policy.Config.Seal
	keys := signing.Config{Own: KeyPath(b.Host), Key: string(seal.Key), Attestation: string(seal.Attestation)}
	if keys.Key != "" {
		keys.Agent = cmp.Or(string(seal.Agent), b.Host.Getenv("SSH_AUTH_SOCK"))
	}
	return keys
}

func (b *Box) refuseExposedKey(keys signing.Config) error {
	if keys.Key == "" {
		return nil
	}
	for _, path := range keyFiles(keys) {
		if place := view.Exposed(path, b.Root, b.Policy.Write); place != "" {
			return fault.Usage("%s is for sealing, and lies in %s, which a box can reach", path, place).Hint("move it out of there")
		}
	}
	if !keys.NeedsAgent() {
		return nil
	}
	agent, _ := os.Stat(keys.Agent)
	for _, path := range b.Policy.HostSockets {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, agent) {
			return fault.Usage("--host-socket %s: that ssh-agent has the sealing key, so the box could forge its own seal", path).
				Hint("use --ssh-agent, which lends the other keys")
		}
	}
	return nil
}

// keyFiles includes the private key beside a .pub file, as ssh-keygen leaves it.
func keyFiles(keys signing.Config) []string {
	return []string{keys.Key, strings.TrimSuffix(keys.Key, ".pub")}
}

// sealPaths returns what must be hidden for the sealing key to stay out of a
// box, whatever else is shown.
func (b *Box) sealPaths() (paths []string) {
	keys := b.sealing()
	if keys.Key == "" {
		return nil
	}
	for _, path := range append(keyFiles(keys), keys.Agent) {
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, resolve(path))
		}
	}
	return paths
}
