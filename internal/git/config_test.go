package git

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"cordon/internal/git/gittest"
)

const oddConfig = "\ufeff# comment\r\n[Core] Bare\n[a.B]\nk = v ; c\n[a \"S\\\"x\\y]\"] k=  \" a#\" b\\\n c\\n\\t\\\\  \r\nempty =\n[a \"\"]k=\xff\n[z]k=\"\"x\"\""

func TestConfigSyntaxAgreesWithGit(t *testing.T) {
	root := gittest.Home(t)
	parsed, err := parseConfig([]byte(oddConfig))
	if err = errors.Join(err, os.WriteFile(root+"/in", []byte(oddConfig), 0o600), os.WriteFile(root+"/out", parsed.format(), 0o600)); err != nil {
		t.Fatal(err)
	}
	if got, want := sh(t, root, "git config -lz -f out"), sh(t, root, "git config -lz -f in"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte(oddConfig))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parseConfig(data)
		if scrub(parsed); err != nil || slices.ContainsFunc(parsed, func(s setting) bool { return s.section == "" }) {
			return
		}
		if again, err := parseConfig(parsed.format()); err != nil || !slices.Equal(again, parsed) {
			t.Errorf("%+v became %+v, %v", parsed, again, err)
		}
	})
}

func TestScrubbed(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, gittest.Init+`git clone -q . ../s; git submodule -q add ../s lib/s; git worktree add -q ../w
git remote add origin git@example.test:p.git; git remote add ssh ssh://git@example.test:22/p@1; git config commit.gpgSign false`)
	r := discover(t, root+"/w")
	if files, err := r.Scrubbed(); len(files) != 0 || err != nil {
		t.Fatalf("a clean repository gives %q, %v", files, err)
	}
	sh(t, root+"/p", `git remote add a https://me:SECRET@example.test/a.git
git remote add b 'https://SECRET@example.test:8443/b.git?token=SECRET'
git remote add c https://me:SECRET/SECRET@example.test/c.git
git remote add d ssh://me:SECRET@example.test/d.git
git config url.https://x:SECRET@example.test/.insteadOf https://example.test/
git config credential.https://example.test.helper '!echo password=SECRET'
git config http.https://example.test/.extraHeader 'Authorization: SECRET'
git config http.proxy me:SECRET@proxy.test:80; git config sendemail.smtpPass SECRET
git config commit.gpgSign true; git config include.path more
git config -f .git/more github.token SECRET
git config -f .git/worktrees/w/config.worktree credential.helper SECRET
echo '# url = https://me:SECRET@example.test/' >> .git/modules/lib/s/config`)
	files, err := r.Scrubbed()
	if len(files) != 4 || err != nil {
		t.Fatalf("got %q, %v", files, err)
	}
	for path, content := range files {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if found := sh(t, root, "grep -r SECRET p/.git || :"); found != "" {
		t.Errorf("left behind: %s", found)
	}
	got := sh(t, root+"/p", "git commit -qm unsigned; git -C lib/s status -s; for r in origin a b c d; do git remote get-url $r; done")
	if want := "git@example.test:p.git\nhttps://example.test/a.git\nhttps://example.test:8443/b.git\nhttps://example.test/c.git\nssh://me@example.test/d.git"; got != want {
		t.Errorf("got\n%s", got)
	}
	for _, script := range []string{"echo '[broken' >> config", "rm config; mkfifo config"} {
		sh(t, r.Common, script)
		if _, err := r.Scrubbed(); err == nil {
			t.Errorf("%s: no error", script)
		}
	}
}

// inBox returns what git makes of BoxConfig's file.
func inBox(t *testing.T, r *Repo, script string) (answer, excludes string) {
	t.Helper()
	home := os.Getenv("HOME")
	content, ignore := BoxConfig(r, home, os.Getenv, "/box/excludes")
	if err := os.WriteFile(home+"/box", content, 0o600); err != nil || strings.Contains(string(content), "SECRET") {
		t.Fatalf("%v\n%s", err, content)
	}
	return sh(t, home, `env -i PATH="$PATH" GIT_CONFIG_SYSTEM=$PWD/box sh -c '`+script+`'`), string(ignore)
}

func TestBoxConfig(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, gittest.Init+`echo '*.swp' > ~/ignore; echo SECRET > ~/key; git config core.excludesFile ~/key
for s in 'core.excludesFile ~/ignore' 'core.autocrlf input' 'commit.gpgSign true' 'credential.helper SECRET' 'alias.x SECRET' 'filter.lfs.smudge SECRET'; do git config --global $s; done
git config --global filter.lfs.clean 'git-lfs clean -- %f'`)
	got, excludes := inBox(t, discover(t, root+"/p"), "for k in user.name core.autocrlf commit.gpgSign core.excludesFile filter.lfs.clean gc.auto; do git config $k; done")
	if got != "Ada\ninput\n/box/excludes\ngit-lfs clean -- %f\n0" || excludes != "*.swp\n" {
		t.Errorf("got %q and %q", got, excludes)
	}
	const ident = `git var GIT_AUTHOR_IDENT | cut -d">" -f1`
	t.Setenv("GIT_AUTHOR_NAME", "Grace")
	if got, _ := inBox(t, nil, ident); got != "Grace <ada@example.test" {
		t.Errorf("got %q", got)
	}
	sh(t, root, "rm ~/.gitconfig")
	t.Setenv("EMAIL", "")
	if got, _ := inBox(t, nil, ident); got != "Grace <cordon@localhost" {
		t.Errorf("got %q", got)
	}
}

func TestIncludeIfAgreesWithGit(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, "cd ~;"+gittest.Init+"git remote add origin https://example.test/org/p.git; cp ~/.gitconfig ~/base; git config -f ~/work user.email work@example.test")
	r := discover(t, os.Getenv("HOME")+"/p")
	for _, condition := range []string{
		"gitdir:~/p/", "gitdir:~/q/", "gitdir:p/", "gitdir:./p/.git", "gitdir:P/", "gitdir/i:P/", "gitdir:" + r.Top, "gitdir:" + r.Top + "/",
		"onbranch:main", "onbranch:m*", "onbranch:main/", "hasconfig:remote.*.url:https://example.test/**", "hasconfig:remote.*.url:https://example.test/*", "other:x",
	} {
		want := sh(t, r.Top, "cp ~/base ~/.gitconfig; git config --global 'includeIf."+condition+".path' work; git config user.email")
		if got, _ := inBox(t, r, "git config user.email"); got != want {
			t.Errorf("%s: got %s, want %s", condition, got, want)
		}
	}
}

func TestCommandRunsNothingThatTheRepositoryChose(t *testing.T) {
	for name, c := range map[string]struct{ setup, command string }{
		"hook":      {"cp ../trap .git/hooks/reference-transaction", "update-ref refs/heads/x HEAD"},
		"fsmonitor": {"git config core.fsmonitor $TRAP", "status"},
		"filter":    {"git config -f .git/inc filter.x=y.clean $TRAP; git config includeIf.onbranch:main.path inc; echo '* filter=x=y' > .gitattributes", "hash-object a"},
		"textconv":  {"git config diff.x.textconv $TRAP; echo '* diff=x' > .gitattributes; echo 2 > a", "diff"},
		"ext diff":  {"git config diff.external $TRAP; echo 2 > a", "diff"},
		"lazy fetch": {
			"git config extensions.partialClone o; git config remote.o.url $PWD; git config remote.o.uploadPack $TRAP",
			"cat-file -e " + strings.Repeat("1", 40),
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := gittest.Home(t)
			sh(t, root, `TRAP=$PWD/trap; printf '#!/bin/sh\ntouch %s/ran\n' $PWD > trap; chmod +x trap;`+gittest.Init+c.setup)
			r := discover(t, root+"/p")
			if _, err := Output(r.Command(strings.Fields(c.command)...)); err != nil && name != "lazy fetch" {
				t.Error(err)
			}
			sh(t, r.Top, "test ! -e ../ran; git "+c.command+" || :; test -e ../ran")
		})
	}
}

func TestBlob(t *testing.T) {
	root := gittest.Home(t)
	id := sh(t, root, gittest.Init+"git rev-parse HEAD:a")
	r := discover(t, root+"/p")
	t.Setenv("GIT_OBJECT_DIRECTORY", root)
	if data, err := r.Blob(id, 2); string(data) != "a\n" || err != nil {
		t.Errorf("got %q, %v", data, err)
	}
	if _, err := r.Blob(id, 1); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
	for _, id := range []string{"--batch", strings.Repeat("1", 40)} {
		if _, err := r.Blob(id, 10); err == nil {
			t.Errorf("%s: no error", id)
		}
	}
}

func TestGitsMemoryIsBounded(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, gittest.Init+"git config alias.limit '!for i in $(seq 100); do grep data.*2147483648 /proc/$PPID/limits && break; sleep 0.1; done'")
	cmd := discover(t, root+"/p").Command("limit")
	if out, err := Output(cmd); err != nil || !strings.Contains(string(out), "2147483648") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestAGitThatIgnoresTheOverridesDoesNothing(t *testing.T) {
	root := gittest.Home(t)
	// Git 2.30 answers so to the option, and takes no settings from GIT_CONFIG_COUNT.
	sh(t, root, `mkdir bin; cat > bin/git <<'END'
#!/bin/sh
case $1 in --config-env*) echo "unknown option: $1" >&2; exit 129; esac
: > ../ran
END
chmod +x bin/git;`+gittest.Init)
	r := discover(t, root+"/p")
	t.Setenv("PATH", root+"/bin")
	_, err := Output(r.Command("status"))
	if _, ran := os.Stat(root + "/ran"); ran == nil || err == nil || !strings.Contains(err.Error(), "older than 2.31") {
		t.Errorf("got %v; it ran: %v", err, ran == nil)
	}
}

func TestSettingsThatCannotBeReadStopACommand(t *testing.T) {
	for name, setup := range map[string]string{
		"git's prefix":   `git config include.path "%(prefix)/../../../../../../../../$PWD/.git/inc"`,
		"git's own cwd":  "ln -s /proc/self/cwd .git/here; git config include.path here/.git/inc",
		"a NUL":          `printf '[includeIf "gitdir:/.path\000"]k=inc\n' >> .git/config`,
		"too many files": "seq -f '[include] path = none%g' 1000 >> .git/config; echo '[include] path = inc' >> .git/config",
	} {
		t.Run(name, func(t *testing.T) {
			root := gittest.Home(t)
			sh(t, root, gittest.Init+"git config -f .git/inc filter.x.clean 'tee ../ran'; echo '* filter=x' > .gitattributes;"+setup)
			r := discover(t, root+"/p")
			if _, err := Output(r.Command("hash-object", "a")); err == nil || !strings.Contains(err.Error(), "cannot tell which programs") {
				t.Errorf("got %v", err)
			}
			sh(t, r.Top, "test ! -e ../ran; git hash-object a; test -e ../ran")
		})
	}
}

// Whether git reads the hidden file in these depends on its version, or on the moment.
func TestSettingsThatGitMayReadInAnotherWayStopACommand(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, gittest.Init+"cp .git/config ../clean")
	r := discover(t, root+"/p")
	for _, line := range []string{"path = a\tb", "path = :(optional)inc", "path = /dev/stdin", "path = ~nobody/inc", "[broken"} {
		sh(t, root, "cp clean p/.git/config; echo '[include] "+line+"' >> p/.git/config")
		if _, err := Output(r.Command("rev-parse", "HEAD")); err == nil || !strings.Contains(err.Error(), "cannot tell which programs") {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

func TestReadingRefsAndObjectsStartsOneGitEach(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, `mkdir bin; printf '#!/bin/sh\necho $2 >> %s/calls\nexec %s "$@"\n' $PWD $(command -v git) > bin/git; chmod +x bin/git;`+gittest.Init)
	t.Setenv("PATH", root+"/bin:"+os.Getenv("PATH"))
	r := discover(t, root+"/p")
	_, err := r.headFromGit()
	_, configErr := Output(r.Command("config", "core.bare"))
	_, statusErr := Output(r.Command("status"))
	if calls := sh(t, root, "xargs < calls"); calls != "symbolic-ref rev-parse config config status" || err != nil || configErr != nil || statusErr != nil {
		t.Errorf("got %q, %v, %v, %v", calls, err, configErr, statusErr)
	}
}

// Git 2.56 has these forms, which the machine's own may not know.
func TestNewerSettings(t *testing.T) {
	root := gittest.Home(t)
	sh(t, root, gittest.Init+`git config core.hooksPath ':(optional)hooks'
		git config hook.a.command 'tools/lint --all'; git config hook.b.command 'make check/all'
		echo '*.o' > ~/ignore; git config --global core.excludesFile ':(optional)~/ignore'
		git config core.excludesFile ':(optional)~/missing'
		git config -f ~/work user.name Work; git config --global "includeIf.worktree:$PWD.path" '~/work'`)
	r := discover(t, root+"/p")
	if _, hooks := r.Potent(); !slices.Equal(hooks, []string{r.Dir + "/hooks", r.Top + "/hooks", r.Top + "/tools/lint"}) {
		t.Errorf("the hooks are %q", hooks)
	}
	if !Excludes(r).Match("a.o", false) {
		t.Error("the optional ignore file was not read")
	}
	if name, _ := userConfig(r, os.Getenv("HOME"), os.Getenv).get("user", "name"); name != "Work" {
		t.Errorf("the user is %q", name)
	}
}
