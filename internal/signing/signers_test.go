package signing

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unicode/utf16"

	"golang.org/x/crypto/ssh"

	"cordon/internal/signing/signingtest"
	"cordon/internal/testenv"
)

const vector = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINdamAGCsQq31Uv+08lkBzoO4XLz2qYjJa8CGmj3B1Ea"

func trusts(t *testing.T, content string) (Signer, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(vector))
	must(t, err)
	signers, err := ReadSigners(signingtest.File(t, []byte(content)))
	if err != nil {
		return Signer{}, err
	}
	at, err := ParseTime("20260601Z")
	must(t, err)
	return Trust{Signers: signers, At: at}.Find(key)
}

func TestSignersAgreeWithOpenSSH(t *testing.T) {
	keygen := testenv.Program(t, "ssh-keygen")
	const sealFile = "../journal/testdata/v1/seal"
	seal, err := os.ReadFile(sealFile)
	must(t, err)
	_, statement, _ := bytes.Cut(seal, []byte("END SSH SIGNATURE-----\n"))
	for content, want := range map[string]bool{
		`me KEY`: true, "# a\n\n  you,me\tKEY a comment": true, `"me,some one" KEY`: true, `* KEY`: true,
		`me namespaces="git,cordon-seal" KEY`: true, `me NameSpaces="cordon-*" KEY`: true,
		`me namespaces="git" KEY`: false, `me namespaces="*,!cordon-sea?" KEY`: false, `me namespaces="" KEY`: false,
		`me namespaces="[c]ordon-seal" KEY`: false, `me namespaces=cordon-seal KEY`: false,
		`me namespaces="git",namespaces="*" KEY`: false, "me namespaces=\"git\" KEY\nme KEY": true,
		`me valid-after="20260601Z" KEY`: true, `me valid-after="20260601000001Z" KEY`: false,
		`me valid-before="202606010000Z" KEY`: true, `me valid-before="20260531235959UTC" KEY`: false,
		`me valid-after="20260101",valid-before="20270101" KEY`: true, `me valid-before="soon" KEY`: false,
		`me cert-authority KEY`: false, `me no-such-option KEY`: false, `#me KEY`: false,
	} {
		content = strings.ReplaceAll(content, "KEY", vector) + "\n"
		cmd := exec.Command(keygen, "-Y", "verify", "-f", signingtest.File(t, []byte(content)), "-I", "me",
			"-n", Namespace, "-s", sealFile, "-O", "verify-time=20260601Z")
		cmd.Stdin = bytes.NewReader(statement)
		out, theirs := cmd.CombinedOutput()
		if _, ours := trusts(t, content); (ours == nil) != want || (theirs == nil) != want {
			t.Errorf("%s: want %v; cordon: %v; ssh-keygen: %s", content, want, ours, out)
		}
	}
}

func TestSignersAsPeopleSaveThem(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("me " + vector + "\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, content := range []string{vector + " me", "\ufeff" + vector + " me\r\n", "# keys\rme " + vector + "\r", string(wide)} {
		if s, err := trusts(t, content); err != nil || s.Name != "me" {
			t.Errorf("%q: %+v, %v", content, s, err)
		}
	}
	for content, want := range map[string]string{
		"# none\n":                              "holds no key",
		vector + "\n" + vector[:40]:             "file:2: there is no public key",
		`namespaces="git" ` + vector:            "principals must come before",
		"@revoked me " + vector:                 "the only options",
		strings.Repeat("#", maxFile+1):          "over the limit",
		`me valid-before="20200101Z" ` + vector: "file:1 has it expire at 2020-01-01",
	} {
		if _, err := trusts(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.90q: %v", content, err)
		}
	}
}

func FuzzSigners(f *testing.F) {
	f.Add([]byte(vector + " a comment\n"))
	f.Add([]byte(`"a b",c namespaces="x,*",valid-after="20260101Z",cert-authority ` + vector))
	f.Fuzz(func(t *testing.T, data []byte) {
		signers, err := ParseSigners("f", data)
		if (err == nil) == (len(signers) == 0) {
			t.Fatalf("%d signers, and %v", len(signers), err)
		}
		for _, s := range signers {
			if !bytes.Contains(data, []byte(s.Key.Type())) {
				t.Fatalf("a key from nowhere: %s", s.Source)
			}
		}
	})
}
