package change_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestThePatchIsWhatGitWouldWrite(t *testing.T) {
	const setup = `seq 40 >edit; seq 100 130 >moved; seq 200 230 >'moved too'; echo 1 | tee gone mode type; ln -s a link` + commitAll
	const script = `sed -i '2s/$/x/;9d;30s/$/x/' edit; printf end >>edit; mv moved new; mv 'moved too' 'é"'; rm gone
chmod +x mode; ln -sf b link; ln -sf edit type; touch empty; echo x >'a b'`
	b := newBox(t, setup)
	b.run(script)
	got := b.patch()
	want := b.host(script + "; git add -A; git diff --cached -M --abbrev=12")
	b.equal(got, regexp.MustCompile(`(?m)^(@@ .* @@).*`).ReplaceAllString(want, "$1"))
}

func TestGitTakesThePatchBothWays(t *testing.T) {
	b := newBox(t, `seq 50 >old; head -c 9999 /dev/urandom >bin; seq 1500000 >big`+commitAll)
	before := b.tree()
	b.run(`mv old new; echo more | tee -a new bin big; mkdir -p sub/.git; echo hook >sub/.git/config; touch .GIT`)
	text := b.patch()
	for _, want := range []string{"similarity index 96%\nrename from old\n", "\n# +hook\n", "GIT binary patch"} {
		if !strings.Contains(text, want) {
			t.Errorf("the patch lacks %q", want)
		}
	}
	file := scratch(t) + "/patch"
	b.must(os.WriteFile(file, []byte(text), 0o600))
	b.host("git apply " + file)
	b.expect("A .GIT?, A sub/.git/config?")
	b.host("git apply -R " + file)
	b.expectTree("after git apply -R", before)
}

func TestNotesSayWhatThePatchCannot(t *testing.T) {
	b := newBox(t, "mkdir gone; touch private run")
	b.run("mkdir empty; rmdir gone; chmod 600 private; chmod +x run; touch .envrc; printf 'a\\nghp_%040d\\n' 1 >key")
	_, notes := b.patchAndNotes()
	b.equal(strings.Join(notes, "\n"), `.envrc: held: runs when a shell starts or enters the directory
empty: a new empty directory
gone: an empty directory is deleted
key: line 2 looks like a secret (a GitHub token)
private: the file's mode changes from 0644 to 0600`)
}
