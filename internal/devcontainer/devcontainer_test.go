package devcontainer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cordon/internal/policy"
)

func TestOnlyTheImageIsRead(t *testing.T) {
	for content, want := range map[string]string{
		`{"image": "a:1"}`: "a:1",
		"\ufeff// note\r\n{\r\n\"image\": \"a:1\", /* b */\r\n}\r\n// end":              "a:1",
		"\xff\xfe{\x00\"\x00i\x00m\x00a\x00g\x00e\x00\"\x00:\x00\"\x00a\x00\"\x00}\x00": "a",
		`{"image": "a:1", "runArgs": ["--privileged"], "mounts": 3}`:                    "a:1",
		`{"image": "a:1", "build": {}}`:                                                 `has "build"`,
		`{"dockerComposeFile": "c.yml"}`:                                                "Compose",
		`{"Image": "a:1"}`:                                                              "names no image",
		`{"image": 3}`:                                                                  "names no image",
		`{"image": "${localEnv:IMAGE}"}`:                                                "not the name of an image",
		`[]`:                                                                            "not a JSON object",
		`{"image":`:                                                                     "not JSON",
		``:                                                                              "not JSON",
		strings.Repeat("[", 900_000):                                                    "over the limit",
	} {
		image, err := parse([]byte(content))
		if err == nil && string(image) != want || err != nil && (len(want) < 4 || !strings.Contains(err.Error(), want)) {
			t.Errorf("%.60q: %q, %v; want %s", content, image, err, want)
		}
	}
}

func TestALinkOutOfTheProjectIsNotFollowed(t *testing.T) {
	project, outside := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(outside, "devcontainer.json"), []byte(`{"image": "a"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(outside, filepath.Join(project, ".devcontainer")); err != nil {
		t.Fatal(err)
	}
	if f, err := Read(project); err == nil {
		t.Errorf("read %+v", f)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("// a\n{\"image\": \"a:1\",}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if image, err := parse(data); err == nil && new(policy.Image).UnmarshalText([]byte(image)) != nil {
			t.Fatalf("accepted %q", image)
		}
	})
}
