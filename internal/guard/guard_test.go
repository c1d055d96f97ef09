package guard

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

// asks applies the defaults, each of which is a prefix and a star.
func asks(argv []string) bool {
	return !Rehearsal(argv) && slices.ContainsFunc(Forms(argv), func(form string) bool {
		return slices.ContainsFunc(Defaults(), func(p string) bool { return strings.HasPrefix(form, strings.TrimSuffix(p, "*")) })
	})
}

// commands reads one a line. An underscore is a space within a word.
func commands(lines string) (all [][]string) {
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		argv := strings.Fields(line)
		for i := range argv {
			argv[i] = strings.ReplaceAll(argv[i], "_", " ")
		}
		all = append(all, argv)
	}
	return all
}

const outward = `
	git push
	/usr/bin/git -C dir push origin main
	git -c k=v -c a=b --no-pager push
	git -P push
	git --git-dir .git --work-tree=. push
	git -C push push
	git -C -n push
	git push -o --dry-run
	git push --dry-run --no-dry-run
	git push origin -- --help
	/usr/lib/git-core/git-push origin
	git -c alias.p=push p
	git -c Alias.P=push_--force p origin
	git -c alias.a=b -c alias.b=push a
	git -c alias.p=status -c alias.p=push p
	git -c alias.p=!git_push p
	git subtree -P lib push up main
	git lfs push origin main
	env X=1 git push
	env -i -u HOME -C dir X=1 /usr/bin/git push
	env -S git_push
	nice -n 5 git push
	sudo -u me X=1 timeout -s KILL 10 nohup git push
	/lib64/ld-linux-x86-64.so.2 /usr/bin/git push
	npm publish
	npm pub
	npm --registry https://r.test -w a publish
	npm publish --dry-run=false
	npm publish --dry-run false
	node --no-warnings /opt/npm/bin/npm-cli.js publish
	node .yarn/releases/yarn-4.5.0.cjs npm publish
	npx -y npm@10 publish
	npx --package lerna lerna publish
	npm exec -- vercel deploy
	npx vercel --prod
	pnpm -r --filter a publish
	corepack pnpm publish
	yarn workspace a publish
	cargo +nightly -Z x publish
	bundle exec gem push a.gem
	python3.13 -u -m twine upload dist/a.whl
	python -mtwine upload dist/a.whl
	uvx twine@6 upload a.whl
	uv run --with twine twine upload a.whl
	uv --directory a publish
	poetry -C a publish
	mvn -q clean deploy
	docker -H unix:///x push a
	docker image push a
	docker buildx build --push .
	docker-compose -f a.yml push
	podman push a
	gh pr merge 3
	gh pr -R a/b merge 3
	gh release create v1 --notes --help
	kubectl -n prod apply -f a.yaml
	kubectl --context=a delete pod b
	kubectl apply --dry-run=none -f a
	helm --kube-context a upgrade --install b c
	terraform -chdir=infra apply
	tofu destroy
	cdk deploy --dry-run
	npx changeset publish --help
	npm --dry-run deprecate a old
	pnpm deprecate a old --dry-run`

const ordinary = `
	git status
	git stash push
	git commit -m push
	git log --grep push
	git --no-pager log push
	git -C push status
	git checkout push
	git help push
	git --help push
	git push --help
	git push -h
	git push --dry-run origin
	git -C d push -n
	git -c alias.p=push status
	git -c alias.a=a a
	git config alias.p push
	env X=1 git push --dry-run
	echo git push
	grep -r git_push .
	sh -c git_push
	npm install publish
	npm --silent run publish
	npm publish --dry-run
	npm publish --dry-run=true
	node npm-cli.js publish --dry-run
	node -e npm publish
	npx lerna publish --help
	cargo test publish
	cargo publish -n
	python -m twine check dist/a.whl
	python -m pytest twine upload
	mvn -pl deploy test
	docker build -t push .
	docker run a build --push
	gh pr view 3
	gh release list
	kubectl get pods -n delete
	kubectl apply --dry-run=client -f a.yaml
	kubectl rollout status a
	helm template a
	helm install --dry-run a b
	terraform plan -destroy
	terraform apply -help
	vercel build --prod
	cdk deploy --help
	npm deprecate --help
	wrangler deploy --dry-run`

func TestDefaultsAskBeforeWhatGoesOutward(t *testing.T) {
	for _, argv := range commands(outward) {
		if !asks(argv) {
			t.Errorf("%q passes, read as %q", argv, Forms(argv))
		}
	}
}

func TestDefaultsLeaveOrdinaryWorkAlone(t *testing.T) {
	for _, argv := range commands(ordinary) {
		if asks(argv) {
			t.Errorf("%q asks, read as %q", argv, Forms(argv))
		}
	}
}

func TestAHostIsNoRequestForHelp(t *testing.T) {
	for line, help := range map[string]bool{
		"dropdb -h db.test shop": false, "dropdb shop -h db.test": false, "gsutil -h A:b rm gs://a/b": false,
		"dropdb --help": true, "alembic upgrade -h": true, "git push -h --force": true,
	} {
		if Rehearsal(strings.Fields(line)) != help {
			t.Errorf("%s: want %v", line, help)
		}
	}
}

func TestWrappersChangeNoVerdict(t *testing.T) {
	wrappers := commands("env A=1\n/usr/bin/env -i\nnice -n 3\nnohup\ntimeout 5\nsudo -u me")
	rapid.Check(t, func(t *rapid.T) {
		argv := rapid.SampledFrom(commands(outward+ordinary)).Draw(t, "command")
		wrapped := append(slices.Concat(rapid.SliceOfN(rapid.SampledFrom(wrappers), 1, 4).Draw(t, "wrappers")...), argv...)
		if asks(wrapped) != asks(argv) {
			t.Fatalf("%q is read as %q", wrapped, Forms(wrapped))
		}
	})
}

func TestCommandsGoByEveryName(t *testing.T) {
	p := Program{Path: "./link", File: "/opt/tool.py", Interpreter: Interpreter([]byte("#! /usr/bin/env  -S a b \nrest"))}
	want := commands("link x\ntool.py x\nlie x\n/usr/bin/env -S_a_b ./link x")
	if got := p.Commands([]string{"lie", "x"}); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q", got)
	}
	if got := (Program{Path: "/bin/a", File: "/usr/bin/a"}).Commands(nil); len(got) != 1 || !slices.Equal(got[0], []string{"a"}) {
		t.Errorf("with no argv: %q", got)
	}
}

// The guest holds a call only for the names that Programs gives, so every form
// has to start with one.
func FuzzForms(f *testing.F) {
	for _, argv := range commands(outward + ordinary) {
		f.Add(strings.Join(argv, "\x00"))
	}
	f.Add("#!\t\x00")
	f.Fuzz(func(t *testing.T, line string) {
		argv := strings.Split(line, "\x00")
		forms, programs := Forms(argv), Programs(argv)
		if len(forms) == 0 || len(forms) > maxReadings || forms[0] != strings.Join(join(base(argv[0]), argv[1:]), " ") {
			t.Fatalf("%q has the forms %q", argv, forms)
		}
		for _, form := range forms {
			name, _, _ := strings.Cut(form, " ")
			if !slices.Contains(programs, name) {
				t.Fatalf("%q is not of %q", form, programs)
			}
		}
		Rehearsal(argv)
		if words := Interpreter([]byte(line)); len(words) > 2 || slices.Contains(words, "") {
			t.Fatalf("the interpreter is %q", words)
		}
	})
}
