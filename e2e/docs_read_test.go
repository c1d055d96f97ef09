//go:build linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"cordon/internal/cli"
	"cordon/internal/policy"
)

const docRulesDir = "e2e/testdata/docs"

// manual is the README, ARCHITECTURE.md and docs/ of a repository.
type manual struct {
	repo  fs.FS
	pages map[string]*docPage
}

func docName(page string) string { return strings.TrimSuffix(path.Base(page), ".md") }

func readManual(repo fs.FS) (*manual, error) {
	m := &manual{repo: repo, pages: map[string]*docPage{}}
	names, _ := fs.Glob(repo, "docs/*.md")
	shared, err := fs.ReadFile(repo, docRulesDir+"/all.sh")
	if err != nil {
		return nil, err
	}
	scripts, _ := fs.Glob(repo, docRulesDir+"/*.sh")
	for _, name := range append(names, "README.md", "ARCHITECTURE.md") {
		source, err := fs.ReadFile(repo, name)
		if err != nil {
			return nil, err
		}
		script := docRulesDir + "/" + docName(name) + ".sh"
		own, _ := fs.ReadFile(repo, script) // most pages need none
		m.pages[name] = readDocPage(name, source)
		m.pages[name].addRules(string(shared), true)
		m.pages[name].addRules(string(own), false)
		scripts = slices.DeleteFunc(scripts, func(s string) bool { return s == script || path.Base(s) == "all.sh" })
	}
	if len(scripts) > 0 {
		return nil, fmt.Errorf("%s is for no page", scripts[0])
	}
	return m, nil
}

func (m *manual) inOrder() (pages []*docPage) {
	for _, name := range slices.Sorted(maps.Keys(m.pages)) {
		pages = append(pages, m.pages[name])
	}
	return pages
}

// proofread finds each fault that shows without running anything.
func (m *manual) proofread() {
	tests := m.testNames()
	for _, p := range m.pages {
		for _, e := range p.examples {
			p.checkExample(e)
			if e.isCommand() && p.fate(e) != docExcused {
				m.checkNames(p, e.docText, tests)
			}
		}
		for _, span := range p.spans {
			m.checkNames(p, span, tests)
			if strings.HasPrefix(span.text, "cordon ") {
				p.checkMention(span)
			}
		}
		for _, name := range p.packages {
			m.checkPackage(p, name)
		}
		for _, link := range p.links {
			m.checkLink(p, link)
		}
		if p.path != "README.md" && !slices.ContainsFunc(m.pages["README.md"].links, func(l docText) bool {
			return strings.Split(l.text, "#")[0] == p.path
		}) {
			p.fault(1, "README.md has no link to this page")
		}
		for _, r := range p.rules {
			if !r.shared && !r.used && (r.verb == "foreign" || !slices.ContainsFunc(p.examples, r.fits)) {
				p.fault(1, "nothing on the page fits the rule %q for %q in %s/%s.sh", r.verb, r.match, docRulesDir, docName(p.path))
			}
		}
	}
}

func (p *docPage) checkExample(e *docExample) {
	var err error
	switch fate := p.fate(e); {
	case fate == docExcused:
	case fate == "":
		err = fmt.Errorf("this block is neither run, checked nor excused: mark it sh, console, toml or json, or see %s/README.md", docRulesDir)
	case e.isCommand():
		err = parseCordonCalls(e.text)
	case e.language == "toml":
		_, err = policy.Parse("the example", []byte(e.text))
		err = errors.Join(err, parseCordonLists(e.text))
	case e.language == "json":
		err = errors.Join(json.Unmarshal([]byte(e.text), new(json.RawMessage)), parseCordonLists(e.text))
	case fate == docParsed:
		// Synopses, in which an indented line carries on the last.
		if !strings.Contains(e.text, "cordon ") {
			err = errors.New("this block has no command of cordon's to parse")
		}
		synopses := strings.Split(strings.TrimSpace(strings.ReplaceAll(e.text, "\n ", " ")), "\n")
		for i, line := range synopses {
			if call := docCall.FindStringSubmatch(line); call != nil {
				p.checkMention(docText{e.line + i, call[1]})
			}
		}
	}
	if err != nil {
		p.fault(e.line, "%v", err)
	}
}

// parseCordonCalls holds every call of cordon in some shell to the command tree.
func parseCordonCalls(script string) error {
	file, err := parseShell(script)
	if err != nil {
		return err
	}
	config := &expand.Config{Env: expand.FuncEnviron(func(string) string { return "…" })}
	syntax.Walk(file, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			return true
		}
		var words []string
		for _, word := range call.Args {
			fields, err := expand.Fields(config, word)
			if err != nil {
				fields = []string{"…"}
			}
			words = append(words, fields...)
		}
		// Another program may start it, as sudo does.
		at := slices.IndexFunc(words, func(w string) bool { return w == "cordon" || w == "./cordon" || strings.HasSuffix(w, "/bin/cordon") })
		if at == 0 || at > 0 && slices.Contains([]string{"sudo", "env", "nice", "timeout", "systemd-run"}, words[0]) {
			err = errors.Join(err, parseCordon(words[at+1:]))
		}
		return true
	})
	return err
}

var docCordonList = regexp.MustCompile(`(?:\["cordon",|"cordon",\s*"args": \[)([^]]*])`)

// parseCordonLists does the same for calls that a configuration gives as lists of words.
func parseCordonLists(config string) (err error) {
	for _, found := range docCordonList.FindAllStringSubmatch(config, -1) {
		var args []string
		if json.Unmarshal([]byte("["+found[1]), &args) == nil {
			err = errors.Join(err, parseCordon(args))
		}
	}
	return err
}

func findCordon(args []string) (*cobra.Command, []string, error) {
	cmd, rest, err := cli.Tree().Find(args)
	if !cmd.HasParent() {
		cmd.Version = "any" // as Main sets it, for --version
	}
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	return cmd, rest, err
}

func parseCordon(args []string) error {
	cmd, rest, err := findCordon(args)
	if err == nil && !cmd.DisableFlagParsing {
		err = cmd.Flags().ParseAll(rest, func(flag *pflag.Flag, value string) error {
			if err := cmd.Flags().Set(flag.Name, value); !docPlaceholder.MatchString(value) {
				return err
			}
			flag.Changed = true
			return nil
		})
	}
	if err == nil && !cmd.DisableFlagParsing && !cmd.Flags().Changed("help") {
		err = errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), noSuchVerb(cmd, cmd.Flags().Args()))
	}
	if err != nil {
		return fmt.Errorf("cordon %s: %w", strings.Join(args, " "), err)
	}
	return nil
}

var (
	docVerb        = regexp.MustCompile(`^[a-z][a-z-]*$`)
	docCall        = regexp.MustCompile(`(?:^|[|&(] ?)(cordon [^)]*)`)
	docPlaceholder = regexp.MustCompile(`…|\b(DIGEST|HEX)\b|^[A-Z]+$`)
	docQuoted      = regexp.MustCompile(`'[^']*'|"[^"]*"|\w\[[^]]*]|\[[a-z]+]`)
)

// noSuchVerb refuses a bare word after a command that has verbs.
func noSuchVerb(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && docVerb.MatchString(args[0]) && cmd.HasSubCommands() {
		return fmt.Errorf("%s has no command %q", cmd.CommandPath(), args[0])
	}
	return nil
}

// checkMention is for prose and synopses, which leave arguments out and put
// words in capitals for values. The command and each flag must exist.
func (p *docPage) checkMention(mention docText) {
	line, _, _ := strings.Cut(docQuoted.ReplaceAllString(mention.text, "X"), " -- ")
	for _, end := range []string{" && ", " | ", " > ", "; ", " #"} {
		if end != " | " || !strings.Contains(line, "[") {
			line, _, _ = strings.Cut(line, end)
		}
	}
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" []|", r) })[1:]
	verbs := slices.IndexFunc(append(words, ""), func(w string) bool { return !docVerb.MatchString(w) })
	cmd, rest, err := findCordon(words[:verbs])
	if err == nil {
		err = noSuchVerb(cmd, rest)
	}
	for _, word := range words[verbs:] {
		name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if !strings.HasPrefix(word, "-") || name == "" || err != nil {
			continue
		}
		known := false
		for _, set := range []*pflag.FlagSet{cmd.Flags(), cmd.InheritedFlags()} {
			set.VisitAll(func(f *pflag.Flag) { known = known || name == f.Name && word[1] == '-' || word == "-"+f.Shorthand })
		}
		// After its first argument, a line may be another program's.
		if !known && (len(rest) == 0 || parseCordon(words) != nil) {
			err = fmt.Errorf("%s has no flag %s", cmd.CommandPath(), word)
		}
	}
	if err != nil && !p.isForeign(mention.text) {
		p.fault(mention.line, "`%s`: %v", mention.text, err)
	}
}

func (p *docPage) isForeign(name string) bool {
	for _, r := range p.rules {
		if r.verb == "foreign" && r.match == name {
			r.used = true
			return true
		}
	}
	return false
}

func (m *manual) checkLink(p *docPage, link docText) {
	if strings.Contains(link.text, ":") {
		return
	}
	file, anchor, _ := strings.Cut(link.text, "#")
	target := p.path
	if file != "" {
		target = path.Join(path.Dir(p.path), file)
	}
	if _, err := fs.Stat(m.repo, target); err != nil {
		p.fault(link.line, "the link %s leads to no file", link.text)
	} else if to := m.pages[target]; anchor != "" && (to == nil || !slices.Contains(to.anchors, anchor)) {
		p.fault(link.line, "the link %s leads to no heading", link.text)
	}
}

// checkPackage takes a name from internal/ or from the top, also as a/{b,c}.
func (m *manual) checkPackage(p *docPage, name docText) {
	parent, list, _ := strings.Cut(strings.TrimSuffix(name.text, "}"), "{")
	for leaf := range strings.SplitSeq(list, ",") {
		if !slices.ContainsFunc([]string{"internal", "."}, func(base string) bool {
			_, err := fs.Stat(m.repo, path.Join(base, parent, leaf))
			return err == nil
		}) {
			p.fault(name.line, "there is no package %s", path.Join(parent, leaf))
		}
	}
}

var (
	docTestFunc = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz|Benchmark)\w+)\(`)
	docTestName = regexp.MustCompile(`\b(?:Test|Fuzz|Benchmark)[A-Z]\w*[*…]?`)
	docSelector = regexp.MustCompile(`go test .*-(?:run|bench|fuzz)\b`)
	docPath     = regexp.MustCompile(`^(?:\./)?([\w.-]+)/[\w./*-]*$`)
)

func (m *manual) testNames() (names []string) {
	_ = fs.WalkDir(m.repo, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && (d.Name() == ".git" || d.Name() == "node_modules") {
			return fs.SkipDir
		}
		if strings.HasSuffix(name, "_test.go") {
			source, _ := fs.ReadFile(m.repo, name)
			for _, found := range docTestFunc.FindAllSubmatch(source, -1) {
				names = append(names, string(found[1]))
			}
		}
		return nil
	})
	return names
}

// checkNames wants each test that a text names to exist, and each path that
// begins with a folder of the repository. Code may be named from internal/.
func (m *manual) checkNames(p *docPage, in docText, tests []string) {
	selects := docSelector.MatchString(in.text)
	for _, name := range docTestName.FindAllString(in.text, -1) {
		stem := strings.TrimRight(name, "*…")
		if !slices.ContainsFunc(tests, func(test string) bool {
			return test == name || (selects || stem != name) && strings.HasPrefix(test, stem)
		}) && !p.isForeign(name) {
			p.fault(in.line, "there is no %s", name)
		}
	}
	words := strings.Fields(in.text)
	for i, word := range words {
		if selects && i > 0 && slices.Contains([]string{"-run", "-bench", "-fuzz"}, words[i-1]) {
			top, _, _ := strings.Cut(strings.Trim(word, `'"`), "/")
			if re, err := regexp.Compile(top); top != "^$" && (err != nil || !slices.ContainsFunc(tests, re.MatchString)) {
				p.fault(in.line, "%s selects no test", word)
			}
		}
		found := docPath.FindStringSubmatch(word)
		if found == nil || strings.Trim(found[1], ".") == "" || found[1] == ".git" {
			continue
		}
		bases := []string{"."}
		if p.path == "ARCHITECTURE.md" || strings.HasSuffix(word, ".go") {
			bases = append(bases, "internal")
		}
		for _, base := range bases {
			if info, err := fs.Stat(m.repo, path.Join(base, found[1])); err != nil || !info.IsDir() {
				continue
			}
			if matches, _ := fs.Glob(m.repo, path.Join(base, strings.TrimSuffix(word, "..."))); matches == nil && !p.isForeign(word) {
				p.fault(in.line, "the repository has no %s", word)
			}
			break
		}
	}
}
