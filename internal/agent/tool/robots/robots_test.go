package robots

import (
	"strings"
	"testing"
)

func TestRobots(t *testing.T) {
	for _, c := range []struct{ file, allowed, barred string }{
		{"", "/ /a", ""},
		{"Disallow: /\nUser-agent: *\nDisallow:", "/a", ""},
		{"\ufeffUSER-AGENT : * # all\r\ndisallow : /a\rAllow: /a/b\n", "/ /A /a/b/c", "/a /ab /a/c /%61"},
		{"User-agent: *\nDisallow: /\n\nUser-agent: other\nUser-agent: Cordon/1.0\nDisallow: /x\nUser-agent: cordon\nDisallow: /y", "/a", "/x /y"},
		{"User-agent: *\nDisallow: /\nUser-agent: cordon", "/a", ""},
		{"User-agent: cordon-bot\nDisallow: /\nUser-agent: *\nSitemap: /s\nDisallow: /x", "/a", "/x"},
		{"User-agent: *\nDisallow: /", "/robots.txt", "/"},
		{"User-agent: *\nDisallow: /p\nAllow: /p", "/p", ""},
		{"User-agent: *\nDisallow: *.gif$\nDisallow: /*?q=\nDisallow: /e$", "/a.gif?x /ee /q=", "/a.gif /a.gif/b.gif /s?q=1 /e"},
		{"User-agent: *\nDisallow: /é\nDisallow: /a%2fb\nDisallow: /s%2A\nDisallow: /d%24", "/a/b /sx /d", "/%c3%a9 /a%2Fb /s* /d$"},
	} {
		for want, paths := range map[bool]string{true: c.allowed, false: c.barred} {
			for _, path := range strings.Fields(paths) {
				if Allows([]byte(c.file), path) != want {
					t.Errorf("%q: %s is not allowed=%t", c.file, path, want)
				}
			}
		}
	}
}

func FuzzRobots(f *testing.F) {
	f.Add("User-agent: *\nAllow: /a*b$", "/a%2")
	f.Fuzz(func(t *testing.T, file, path string) {
		if !Allows([]byte(file), path) && !strings.Contains(strings.ToLower(strings.ReplaceAll(file, "\x00", "")), "sallow") {
			t.Error("barred by no rule")
		}
	})
}
