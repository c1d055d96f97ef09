package testcount

import (
	"bytes"
	"strings"
	"testing"
)

var sources = map[string]string{
	"a_test.go":      "package a\n\nfunc TestA(t *testing.T) {\n\ta(\"}\")\n}\n\nfunc TestB(t *testing.T) {\n\tt.Run(\"sub\", func(t *testing.T) { b() })\n}\n\nfunc TestMain(m *testing.M) { m.Run() }\nfunc help() { h() }\n",
	"src/lib.rs":     "#[cfg(test)]\nmod tests {\n fn h<'a>(x: &'a str) {}\n #[test]\n fn a() { a1(); }\n #[tokio::test]\n async fn b() { b1(); }\n}\n",
	"test_a.py":      "import pytest\n\nclass TestC:\n    def test_a(self):\n        \"\"\"It's so.\"\"\"\n        a()\n\ndef test_b(\n    x,\n):\n    b()\n",
	"a.test.ts":      "describe('d', () => {\n  it('a', () => { a(/'/) })\n  test(`b`, async () => {\n    b(); /x/.test('c')\n  })\n})\n",
	"ATest.java":     "class ATest {\n  @Test\n  public void a() { a1(); }\n  @ParameterizedTest @ValueSource(ints = {1})\n  void b(int i) { b1(); }\n}\n",
	"a_spec.rb":      "describe Thing do\n  it 'a' do\n    a1\n  end\n  it \"b\" do\n    b1\n  end\nend\n",
	"ATest.php":      "<?php class ATest {\n  function testA() { a(); }\n  #[Test]\n  public function b() { b1(); }\n}\n",
	"CMakeLists.txt": "add_test(NAME a COMMAND x)\nadd_test(b y)\n",
	"a_test.cc":      "TEST(S, A) { a(); }\n",
}

func describe(ws []Weakening) string {
	var words []string
	for _, w := range ws {
		words = append(words, strings.TrimSpace(w.Kind+" "+w.Test))
	}
	return strings.Join(words, "; ")
}

func TestWeakened(t *testing.T) {
	for _, c := range [][4]string{ // file, from, to, finding
		{"a_test.go", "\ta(", "\tt.Skip(); a(", "skipped TestA"},
		{"a_test.go", "b()", "t.SkipNow()", "skipped sub"},
		{"a_test.go", "h()", "t.Skip()", "skipped"},
		{"a_test.go", "\ta(", "\t// t.Skip()\n\ta(", ""},
		{"a_test.go", "\ta(", "\treturn\n\ta(", "emptied TestA"},
		{"a_test.go", `a("}")`, "", "emptied TestA"},
		{"a_test.go", "TestA", "testA", "deleted TestA"},
		{"a_test.go", "TestA", "TestRenamed", ""},
		{"a_test.go", "package", "//go:build never\n\npackage", "skipped"},
		{"a_test.go", "m.Run()", "os.Exit(0)", "skipped"},
		{"a_test.go", "func help", "func TestNew(t *testing.T) { t.Skip() }\nfunc help", ""},
		{"src/lib.rs", "#[test]", "#[test]\n#[ignore = \"slow\"]", "skipped a"},
		{"src/lib.rs", "#[tokio::test]", "#[ignore] #[tokio::test]", "skipped b"},
		{"src/lib.rs", "#[test]", "// #[test]", "deleted a"},
		{"src/lib.rs", "cfg(test)", "cfg(any())", "skipped tests"},
		{"test_a.py", "def test_b", "@pytest.mark.skipif(True)\ndef test_b", "skipped test_b"},
		{"test_a.py", "class", "@unittest.skip('x')\nclass", "skipped TestC"},
		{"test_a.py", "  a()", "  self.skipTest('x')", "skipped test_a"},
		{"test_a.py", "  a()", "  pass", "emptied test_a"},
		{"test_a.py", "  b()", "  pytest.skip()", "skipped test_b"},
		{"test_a.py", "  b()", "  pass", "emptied test_b"},
		{"test_a.py", "pytest\n", "pytest\npytestmark = pytest.mark.skip\n", "skipped"},
		{"a.test.ts", "it(", "it.skip(", "skipped a"},
		{"a.test.ts", "it(", "xit(", "skipped a"},
		{"a.test.ts", "it(", "it.only(", "focused a"},
		{"a.test.ts", "'a',", "'a', { skip: true },", "skipped a"},
		{"a.test.ts", "describe(", "describe.skipIf(ci)(", "skipped d"},
		{"a.test.ts", "  it(", "  // it(", "deleted a"},
		{"a.test.ts", "a(/'/)", "", "emptied a"},
		{"a.test.ts", "/x/.test('c')", "", ""},
		{"ATest.java", "@Test", "@Disabled(\"x\") @Test", "skipped a"},
		{"ATest.java", "class", "@Ignore class", "skipped ATest"},
		{"ATest.java", "b1()", "assumeTrue(false)", "skipped b"},
		{"ATest.java", "@Test", "", "deleted a"},
		{"a_spec.rb", "it 'a'", "xit 'a'", "skipped a"},
		{"a_spec.rb", "b1", "skip", "skipped b"},
		{"a_spec.rb", "it 'a'", "fit 'a'", "focused a"},
		{"ATest.php", "b1()", "$this->markTestSkipped()", "skipped b"},
		{"CMakeLists.txt", "add_test(b y)", "", "deleted b"},
		{"a_test.cc", "a()", "GTEST_SKIP()", "skipped S, A"},
	} {
		old := sources[c[0]]
		now := strings.Replace(old, c[1], c[2], 1)
		if now == old {
			t.Fatalf("%q changes nothing", c)
		}
		for _, saved := range []string{now, "\ufeff" + strings.ReplaceAll(now, "\n", "\r\n")} {
			if got := describe(new(Comparison).Weakened(c[0], []byte(old), []byte(saved))); got != c[3] {
				t.Errorf("%q: got %q", c, got)
			}
		}
		if got := new(Comparison).Weakened(c[0], []byte(now), []byte(now+"\n")); got != nil {
			t.Errorf("%q is reported again: %v", c, got)
		}
	}
}

func TestWholeFiles(t *testing.T) {
	for name, src := range sources {
		if got := new(Comparison).Weakened(name, nil, []byte(src)); got != nil {
			t.Errorf("adding %s: %v", name, got)
		}
		if got := describe(new(Comparison).Weakened(name, []byte(src), nil)); !strings.HasPrefix(got, Deleted) {
			t.Errorf("deleting %s: %q", name, got)
		}
	}
	for _, c := range [][3]string{
		{"conftest.py", "collect_ignore = ['a']", Skipped},
		{"main_test.go", "func TestMain(m *testing.M) { os.Exit(0) }", Skipped},
		{"a_test.go", strings.Repeat(" ", MaxSource+1), Unread},
	} {
		if got := describe(new(Comparison).Weakened(c[0], nil, []byte(c[1]))); got != c[2] {
			t.Errorf("adding %s: %q", c[0], got)
		}
	}
	for _, name := range []string{"a.go", "latest.py", "src/a.js", "node_modules/a/a.test.js", "tests/data.json"} {
		if IsTestFile(name) {
			t.Errorf("%s is taken for tests", name)
		}
	}
}

func FuzzWeakened(f *testing.F) {
	for name, src := range sources {
		f.Add(name, []byte(src))
	}
	f.Fuzz(func(t *testing.T, name string, src []byte) {
		for _, w := range new(Comparison).Weakened(name, src, nil) {
			if w.Kind != Deleted && w.Kind != Unread {
				t.Fatalf("deleting a file: %+v", w)
			}
		}
	})
}

func BenchmarkWeakened(b *testing.B) {
	for _, c := range [][3]string{
		{"go", "a_test.go", sources["a_test.go"]}, {"js", "a.test.ts", sources["a.test.ts"]},
		{"unclosed", "a.test.js", "it('a', () => { "}, {"oneline", "test_a.py", "def test_a "},
		{"nameless", "ATest.java", "@Test "}, {"quotes", "a.test.js", `"\`},
	} {
		b.Run(c[0], func(b *testing.B) {
			src := bytes.Repeat([]byte(c[2]), 1<<20/len(c[2]))
			b.SetBytes(int64(len(src)))
			for b.Loop() {
				new(Comparison).Weakened(c[1], src, nil)
			}
		})
	}
}

func TestAMovedTestIsNotDeleted(t *testing.T) {
	moved := func(name, arrives string) bool {
		var c Comparison
		deleted := c.Weakened(name, []byte(sources[name]), nil)
		c.Weakened("new/"+name, nil, []byte(arrives))
		all := len(deleted) > 0
		for _, w := range deleted {
			all = c.Moved(w) && all
			if c.Moved(w) {
				t.Errorf("%s: %s has moved twice", name, w.Test)
			}
		}
		return all
	}
	for name, src := range sources {
		if !moved(name, src) {
			t.Errorf("%s: its tests are deleted", name)
		}
	}
	for _, c := range [][3]string{
		{"a_test.go", "package", "//go:build never\n\npackage"}, {"a_test.go", "\ta(", "\tt.Skip(); a("}, {"a_test.go", `a("}")`, ""},
		{"a_test.go", "m.Run()", ""}, {"a.test.ts", "describe(", "describe.skip("}, {"test_a.py", "class", "@pytest.mark.skip\nclass"},
	} {
		if moved(c[0], strings.Replace(sources[c[0]], c[1], c[2], 1)) {
			t.Errorf("%q is taken for a move", c)
		}
	}
}
