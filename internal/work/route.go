package work

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"cordon/internal/change"
	"cordon/internal/check"
	"cordon/internal/git"
	"cordon/internal/policy"
	"cordon/internal/testcount"
	"cordon/internal/text"
)

// Routes says which route a change needs. Its lists are in gitignore syntax, and
// add to what is built in.
type Routes struct {
	Least    policy.Route `json:"least"`
	Verified []string     `json:"verified"`
	Reviewed []string     `json:"reviewed"`
	Split    []string     `json:"split"`
}

// The built-in paths. docs/work.md lists them.
const (
	sensitiveWords = "auth authn authz authentication authenticate authorization authorize oauth oauth2 oidc saml sso jwt login password passwords " +
		"credential credentials secret secrets permission permissions rbac acl crypto security " +
		"migration migrations migrate payment payments billing deploy deployment deployments terraform helm k8s"
	sensitivePaths = ".github/ .gitlab-ci.yml .gitlab/ .circleci/ .buildkite/ .ci/ Jenkinsfile azure-pipelines.yml .travis.yml CODEOWNERS " +
		"Dockerfile* *.tf schema.sql schema.prisma schema.rb " +
		"conftest.py pytest.ini jest.config.* vitest.config.* .mocharc* .rspec phpunit.xml* .npmrc node_modules/ sitecustomize.py"
	testsAndBuild = "test/ tests/ spec/ __tests__/ package.json package-lock.json yarn.lock pnpm-lock.yaml go.mod go.sum Cargo.toml Cargo.lock pyproject.toml requirements*.txt " +
		"uv.lock poetry.lock Gemfile* pom.xml build.gradle* composer.json composer.lock Makefile CMakeLists.txt"
)

// of returns the least route that the changes need, and which path says so.
func (r Routes) of(changes []*change.Change) (route policy.Route, why string) {
	// Each pattern stands alone, so that one with a ! takes nothing from another.
	covers := func(lists ...[]string) *git.Ignore {
		return git.Patterns(slices.DeleteFunc(slices.Concat(lists...), func(p string) bool { return strings.HasPrefix(p, "!") }), true)
	}
	split, reviewed, verified := covers(r.Split), covers(r.Reviewed, strings.Fields(sensitivePaths)), covers(r.Verified, strings.Fields(testsAndBuild))
	route = r.Least
	for _, c := range changes {
		needs := policy.RouteDirect
		switch {
		case split.Covers(c.Path, false):
			needs = policy.RouteSplit
		case c.Held, reviewed.Covers(c.Path, false), soundsSensitive(c.Path):
			needs = policy.RouteReviewed
		case verified.Covers(c.Path, false), testcount.IsTestFile(c.Path):
			needs = policy.RouteVerified
		}
		if !route.AtLeast(needs) {
			route, why = needs, "the change touches "+text.Shell(c.Path)
		}
	}
	return route, why
}

// soundsSensitive goes by whole words, so UserAuth.java does and author.go does not.
func soundsSensitive(name string) bool {
	var spaced strings.Builder
	runes := []rune(name)
	for i, c := range runes {
		if i > 0 && unicode.IsUpper(c) && (unicode.IsLower(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(c))
	}
	words := strings.FieldsFunc(spaced.String(), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
	for sensitive := range strings.FieldsSeq(sensitiveWords) {
		if slices.Contains(words, sensitive) {
			return true
		}
	}
	return false
}

// scriptsOf returns patterns for the project's files that say what a check does.
// Whoever changes one changes the check.
func scriptsOf(c check.Contract) (patterns []string) {
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	for _, file := range c.Scripts() {
		patterns = append(patterns, literal.Replace(path.Join("/", file)))
	}
	return patterns
}
