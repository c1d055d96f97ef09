package boxed

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/fsx"
	"cordon/internal/sys/unix"
)

func serve(t *testing.T, r Request) (reply Reply, body string) {
	t.Helper()
	request, _ := json.Marshal(r)
	var out bytes.Buffer
	if err := Serve(t.Context(), bytes.NewReader(request), &out); err != nil {
		t.Fatal(err)
	}
	head, body, _ := strings.Cut(out.String(), "\n")
	if err := json.Unmarshal([]byte(head), &reply); err != nil {
		t.Fatal(err)
	}
	return reply, body
}

func tree(t *testing.T, files map[string]string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name, content := range files {
		if reply, _ := serve(t, Request{Op: Write, Path: dir + "/" + name, Content: []byte(content)}); reply.Error != "" {
			t.Fatal(reply.Error)
		}
	}
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyRegularFilesAreOpened(t *testing.T) {
	dir := tree(t, map[string]string{"huge": "", "sub/a": "a"})
	must(t, os.Truncate(dir+"/huge", MaxFile+1))
	must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	must(t, os.Symlink("loop", dir+"/loop"))
	for name, want := range map[string]string{"fifo": "a FIFO", "sub": "a directory", "loop": "too many levels", "sub/a/b": "not a directory"} {
		for _, op := range []Op{Read, Write} {
			if reply, _ := serve(t, Request{Op: op, Path: dir + "/" + name}); !strings.Contains(reply.Error, want) {
				t.Errorf("%s %s: %+v", op, name, reply)
			}
		}
	}
	if reply, _ := serve(t, Request{Op: Read, Path: dir + "/huge"}); !strings.Contains(reply.Error, "larger than 8M") {
		t.Errorf("%+v", reply)
	}
	if reply, _ := serve(t, Request{Op: Read, Path: dir + "/none"}); !reply.Missing {
		t.Errorf("%+v", reply)
	}
}

func TestALinkIsReportedAndNotFollowed(t *testing.T) {
	dir := tree(t, map[string]string{"sub/a": "a"})
	must(t, os.Symlink("sub", dir+"/dir"))
	must(t, os.Symlink("../dir/new", dir+"/sub/dangling"))
	if reply, _ := serve(t, Request{Op: Write, Path: dir + "/dir/dangling"}); reply.Moved != dir+"/sub/new" {
		t.Errorf("%+v", reply)
	}
	if _, err := os.Stat(dir + "/sub/new"); err == nil {
		t.Error("it wrote through the link")
	}
}

func TestWriteKeepsTheModeAndAnotherWritersChange(t *testing.T) {
	path := tree(t, map[string]string{"a": "one"}) + "/a"
	must(t, os.Chmod(path, 0o750))
	serve(t, Request{Op: Write, Path: path, Content: []byte("two"), Replaces: fsx.Sum([]byte("one"))})
	reply, _ := serve(t, Request{Op: Write, Path: path, Content: []byte("three"), Replaces: fsx.Sum([]byte("one"))})
	info, err := os.Stat(path)
	must(t, err)
	if _, body := serve(t, Request{Op: Read, Path: path}); body != "two" || info.Mode() != 0o750 || !strings.Contains(reply.Error, "changed meanwhile") {
		t.Errorf("%q, %v, %+v", body, info.Mode(), reply)
	}
}

func TestSearch(t *testing.T) {
	dir := tree(t, map[string]string{
		".gitignore": "\ufeff*.log\r\nout/\r\n", ".git/x.go": "hit", "a.go": "1\r\nhit\r\n3\r\n4\r\nhit\r\n", "out/b.go": "hit", "bin": "hit\x00",
		"src/c.ts": "", "src/deep/d.tsx": "", "src/e.log": "hit", "key": "-----BEGIN PRIVATE KEY-----\nMIIhit\n-----END PRIVATE KEY-----\nhit\n",
	})
	must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	for _, c := range []struct {
		Request
		want string
	}{
		{Request{Op: Glob, Glob: "*.go"}, "a.go|"},
		{Request{Op: Glob, Glob: "**/*.go", Ignored: true}, "a.go|out/b.go|"},
		{Request{Op: Glob, Glob: "src/**/*.{ts,tsx}"}, "src/c.ts|src/deep/d.tsx|"},
		{Request{Op: Glob, Glob: dir + "/src/*"}, "src/c.ts|"},
		{Request{Op: Glob, Glob: "./*.ts"}, ""},
		{Request{Op: Glob, Glob: "*", Path: "src"}, "src/c.ts|src/deep/d.tsx|"},
		{Request{Op: Grep, Pattern: "hit$"}, "a.go|:2:|hit|a.go|:5:|hit|key|:4:|hit|"},
		{Request{Op: Grep, Pattern: "hit|4", Glob: "*.go", Context: 1}, "a.go|-1-|1|a.go|:2:|hit|a.go|-3-|3|a.go|:4:|4|a.go|:5:|hit|"},
		{Request{Op: Grep, Pattern: "hit", Path: "src/e.log"}, "src/e.log|:1:|hit|"},
		{Request{Op: Grep, Pattern: "hit", Path: "bin"}, "bin is a binary file"},
		{Request{Op: Grep, Pattern: "hit", Path: "fifo"}, "fifo is a FIFO, not a regular file"},
		{Request{Op: Glob, Glob: strings.Repeat("{a,b}", 20)}, "the braces stand for more than 64 patterns"},
	} {
		c.Root, c.Path = dir, filepath.Join(dir, c.Path)
		reply, body := serve(t, c.Request)
		if got := strings.NewReplacer(dir+"/", "", "\x00", "|").Replace(reply.Error + body); got != c.want {
			t.Errorf("%+v: %q, want %q", c.Request, got, c.want)
		}
	}
	dir = tree(t, map[string]string{"many": strings.Repeat("x\n", 2*maxFound)})
	if reply, body := serve(t, Request{Op: Grep, Path: dir, Pattern: "x"}); !reply.Cut || strings.Count(body, "\x00") != 3*maxFound {
		t.Errorf("%+v, %d bytes", reply, len(body))
	}
}

const samplePage = `<!DOCTYPE html><title>A &amp; B</title><style>p{}</style><SCRIPT>if (a<b) "</p>"</SCRIPT><!-- <p>no -->
<h2>Use  it</h2><p>1 < 2, see <a class=x href='../b?x=1&amp;y=>'>the
<code>b</code> page</a>.<svg/> <img alt="a cat"><ul><li>one<li>two</ul><pre><code>if x {
	y
}</code></pre><table><tr><th>k<td>v</table><a href="javascript:x">end</a`

func TestHTML(t *testing.T) {
	want := "A & B\n\n## Use it\n\n1 < 2, see [the `b` page](https://example.test/b?x=1&y=>). [image: a cat]\n\n- one\n- two\n\n```\nif x {\n\ty\n}\n```\n\n| k | v\n\nend"
	if got := string(htmlText(samplePage, &url.URL{Scheme: "https", Host: "example.test", Path: "/a/"})); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func FuzzHTML(f *testing.F) {
	f.Add(samplePage)
	f.Fuzz(func(t *testing.T, page string) {
		if got := htmlText(page, &url.URL{Scheme: "http", Host: "h"}); len(got) > 4*len(page)+16 {
			t.Errorf("%d bytes became %d", len(page), len(got))
		}
	})
}
