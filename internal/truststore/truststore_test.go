package truststore

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"cordon/internal/fault"
	"cordon/internal/sys/unix"
	"cordon/internal/testenv"
)

const privateKey = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func certificate(t testing.TB, name string) string {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	c := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	der, err := x509.CreateCertificate(rand.Reader, c, c, public, private)
	must(t, err)
	return string(encode([][]byte{der}))
}

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// names lists a PEM file's certificates as encoding/pem reads them.
func names(t *testing.T, data []byte) string {
	var list []string
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		c, err := x509.ParseCertificate(block.Bytes)
		must(t, err)
		list = append(list, c.Subject.CommonName)
	}
	return strings.Join(list, " ")
}

func build(t *testing.T, extra string, env map[string]string) Store {
	s, err := Build([]byte(extra), func(name string) string { return env[name] })
	must(t, err)
	return s
}

func TestNothingToAdd(t *testing.T) {
	if s := build(t, "", map[string]string{"SSL_CERT_FILE": file(t, certificate(t, "host"))}); !reflect.DeepEqual(s, Store{}) {
		t.Errorf("got %+v", s)
	}
}

func TestEachRuntimeKeepsWhatItTrusted(t *testing.T) {
	s := build(t, certificate(t, "run"), map[string]string{
		"SSL_CERT_FILE":       file(t, "\ufeff"+certificate(t, "host")),
		"REQUESTS_CA_BUNDLE":  file(t, privateKey+certificate(t, "python")),
		"NODE_EXTRA_CA_CERTS": file(t, certificate(t, "node")),
		"CURL_CA_BUNDLE":      t.TempDir(),
		"PIP_CERT":            "truststore.go",
	})
	for name, want := range map[string]string{
		"SSL_CERT_FILE": "run host", "GIT_SSL_CAINFO": "run host", "CURL_CA_BUNDLE": "run host", "PIP_CERT": "run host",
		"REQUESTS_CA_BUNDLE": "run python", "NODE_EXTRA_CA_CERTS": "run node", "DENO_CERT": "run",
	} {
		if got := names(t, s.Files[s.Env[name]]); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	if len(s.Files) != 5 || s.Env["JAVA_TOOL_OPTIONS"] != "" {
		t.Errorf("%d files, and %v", len(s.Files), s.Env)
	}
}

func TestSystemRootsAreKept(t *testing.T) {
	system := firstFile(systemBundles[:]...)
	if system == "" {
		testenv.Missing(t, "a bundle of system roots")
	}
	want, err := os.ReadFile(system)
	must(t, err)
	s := build(t, certificate(t, "run"), map[string]string{"SSL_CERT_FILE": t.TempDir() + "/gone"})
	if !bytes.HasSuffix(s.Files[s.Env["SSL_CERT_FILE"]], want) {
		t.Error("the bundle lacks the system's roots")
	}
}

func TestKeytoolReadsTheJavaStore(t *testing.T) {
	keytool, run, host := testenv.Program(t, "keytool"), certificate(t, "run"), certificate(t, "host")
	s := build(t, run, map[string]string{"SSL_CERT_FILE": file(t, host), "PATH": filepath.Dir(testenv.Program(t, "java"))})
	out, err := exec.Command(keytool, "-list", "-storepass", "changeit", "-keystore", file(t, string(s.Files[Dir+"/java.jks"]))).CombinedOutput()
	for _, der := range certificates([]byte(run + host)) {
		if sum := strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(der)), " ", ":"); err != nil || !bytes.Contains(out, []byte(sum)) {
			t.Fatalf("%v: no %s in %s", err, sum, out)
		}
	}
}

func TestReadRoots(t *testing.T) {
	a, b := certificate(t, "a"), certificate(t, "b")
	got, err := ReadRoots([]string{
		file(t, "\ufeff"+strings.ReplaceAll(a, "\n", " \r\n")),
		file(t, privateKey+"# a comment\n"+strings.TrimSpace(a)+b),
		file(t, string(certificates([]byte(b))[0])),
		file(t, "\xff\xfe"+strings.Join(strings.Split(a, ""), "\x00")+"\x00"), // UTF-16
	})
	if must(t, err); string(got) != a+a+b+b+a {
		t.Errorf("got %s", got)
	}

	fifo := filepath.Join(t.TempDir(), "fifo")
	must(t, unix.Mkfifo(fifo, 0o600))
	for path, want := range map[string]string{
		fifo + "x": "no such file", fifo: "not a regular file", file(t, strings.Repeat("x", maxFile+1)): "at most 4 MiB",
		file(t, ""): "valid certificates", file(t, privateKey): "valid certificates", file(t, begin+"AAAA"+end): "valid certificates",
		file(t, a+b[:100]): "cut short",
	} {
		if _, err := ReadRoots([]string{path}); !fault.IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// What is found reads back the same, and is never a key.
func FuzzCertificates(f *testing.F) {
	f.Add([]byte(privateKey + certificate(f, "a") + begin + "\n A\tA==" + end + begin))
	f.Fuzz(func(t *testing.T, data []byte) {
		found := certificates(data)
		clean := encode(found)
		if !reflect.DeepEqual(certificates(clean), found) || len(found) > bytes.Count(data, []byte(begin)) {
			t.Fatalf("%q became %q", data, clean)
		}
	})
}

func BenchmarkBuild(b *testing.B) {
	extra := []byte(certificate(b, "run"))
	for name, env := range map[string]map[string]string{"plain": nil, "java": {"JAVA_HOME": "/opt/java"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := Build(extra, func(name string) string { return env[name] })
				must(b, err)
			}
		})
	}
}
