//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func (w *world) storedKey() result {
	w.t.Helper()
	return w.box("cat /tmp/value", "-q", "--expose", "KEY=/tmp/value").ok()
}

func TestSecretSetLsAndRm(t *testing.T) {
	eachUser(t, func(_ *testing.T, w *world) {
		w.cordon("secret", "ls", "--json").ok().shows(`"secrets": []`)
		w.setenv("KEY", "from-the-variable")
		w.storeSecret("KEY", "\ufeff"+realValue+"\r\n").ok().says(".config/cordon/secrets.json").omits(realValue)
		w.host("stat -c %a ~/.config/cordon/secrets.json").prints("600\n")
		w.storedKey().prints(realValue)

		w.storeSecret("KEY", "\n").exits(2).says("empty")
		w.cordon("secret", "set", "KEY", "other-value").exits(2).says("cannot be an argument").omits("other-value")
		w.cordon("secret", "set", "KEY=other-value").exits(2).says("cannot be an argument").omits("other-value")
		w.storeSecret("KEY", "", "--command", "exit 7").exits(1).says("exit status 7")
		w.cordon("secret", "show").exits(2).says("set, ls, rm and revoke")
		w.storedKey().prints(realValue)

		w.write(w.home+"/vault", "first-value\n")
		w.storeSecret("MANAGED", "", "--command", "echo >> ~/asked; cat ~/vault").ok()
		w.write(w.home+"/vault", "rotated-value\n")
		w.box("true", "--plan", "--secret", "MANAGED@a.test").ok()
		w.box("echo $MANAGED", "--expose", "MANAGED", "--expose", "MANAGED=/tmp/too").ok().prints("rotated-value\n")
		w.host("wc -l < ~/asked").prints("2\n") // when it was stored, and once for the run

		w.cordon("secret", "ls").ok().prints("NAME     FROM\nKEY      file\nMANAGED  command\n")
		w.cordon("secret", "rm", "KEY").ok()
		w.cordon("secret", "rm", "KEY").exits(1).says("KEY is not set")
		w.storedKey().prints("from-the-variable")
	})
}

func TestTheSecretPromptShowsNothing(t *testing.T) {
	t.Parallel()
	w := asUser(t)
	u := w.sitDown()
	before := u.settings()
	answer := func(keys, outcome string) {
		t.Helper()
		// An echo would stand between the prompt and the end of its line.
		u.types("cordon secret set KEY\n").sees("Value of KEY").types(keys).sees(" (not shown): \x1b[?2004l\r\ncordon: "+outcome, "host> ")
		if u.settings() != before {
			t.Error("the terminal is not as it was")
		}
	}
	long := strings.Repeat("0123456789", 600) // past the kernel's limit on a line
	for keys, want := range map[string]string{
		"wrong\x15typoé\x7f\x7fed \r":    "typed",
		long + "\r":                      long,
		"\x1b[200~one\rtwo\r\x1b[201~\r": "one\ntwo\n",
		"\x1b[200~a-token\r\x1b[201~\r":  "a-token",
	} {
		answer(keys, "stored")
		w.storedKey().prints(want)
	}
	answer("half\x03", "KEY was not stored: interrupted")
	answer("one\rtwo\r", "KEY was not stored: it has several lines")
	answer("ab\x1b[Dc\r", "KEY was not stored: it holds an arrow")
}
