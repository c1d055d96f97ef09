package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/journal"
	"cordon/internal/signing"
	"cordon/internal/testenv"
)

func init() { testenv.Seed(100) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func verifier(t testing.TB, keyFile string) func([]byte) (Report, error) {
	signers, err := signing.ReadSigners(keyFile)
	must(t, err)
	return func(archive []byte) (Report, error) {
		return Verify(bytes.NewReader(archive), int64(len(archive)), func(seal []byte, log io.Reader) (journal.Report, error) {
			return journal.VerifyStream(log, bytes.NewReader(seal), signing.Trust{Signers: signers})
		})
	}
}

type entry struct {
	tar.Header
	data []byte
}

func sample(t testing.TB) (archive []byte, entries []entry, verify func([]byte) (Report, error)) {
	archive, err := os.ReadFile("testdata/v1/evidence.tar.gz")
	must(t, err)
	must(t, walk(bytes.NewReader(archive), int64(len(archive)), func(name string, content io.Reader) error {
		data, err := io.ReadAll(content)
		entries = append(entries, entry{tar.Header{Name: name, Mode: 0o600}, data})
		return err
	}))
	return archive, entries, verifier(t, "testdata/v1/key.pub")
}

// pack cuts the archive short at an entry that claims a size.
func pack(t testing.TB, entries ...entry) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, e := range entries {
		if e.Size > 0 {
			must(t, w.WriteHeader(&e.Header))
			return out.Bytes()
		}
		e.Size = int64(len(e.data))
		must(t, w.WriteHeader(&e.Header))
		_, err := w.Write(e.data)
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

func zip(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func TestVersion1VerifiesInAnyOrder(t *testing.T) {
	archive, entries, verify := sample(t)
	r, err := verify(archive)
	if err != nil || r.Problem != nil || r.Statement.Predicate.Tally != (Tally{Runs: 2, Applies: 1}) || len(r.Statement.Subject) != 2 {
		t.Fatalf("%+v, %v", r, err)
	}
	rapid.Check(t, func(rt *rapid.T) {
		if r, err := verify(pack(t, rapid.Permutation(entries).Draw(rt, "order")...)); err != nil || r.Problem != nil {
			rt.Fatal(r.Problem, err)
		}
	})
}

func TestNoByteChangesUnseen(t *testing.T) {
	_, entries, verify := sample(t)
	plain := pack(t, entries...)
	for i := 0; i < len(plain); i += 13 {
		if i%blockSize == 155 { // in a header, the space after the checksum, which no tar reads
			continue
		}
		plain[i] ^= 0x41
		if r, err := verify(plain); err == nil && r.Problem == nil {
			t.Errorf("byte %d", i)
		}
		plain[i] ^= 0x41
	}
}

func TestStrangeArchivesAreRefusedByCause(t *testing.T) {
	archive, entries, verify := sample(t)
	with := func(h tar.Header) []byte { return pack(t, append(slices.Clone(entries), entry{Header: h})...) }
	many := slices.Clone(entries)
	for i := range int64(maxMembers) {
		many = append(many, entry{Header: tar.Header{Name: appliedName(1000 + i)}})
	}
	for _, c := range []struct {
		want    string
		archive []byte
	}{
		{"not an archive", nil},
		{"cut short", archive[:len(archive)-4]},
		{"twice", with(tar.Header{Name: "./" + PatchFile})},
		{"no member may", with(tar.Header{Name: "../" + PatchFile})},
		{"no member may", with(tar.Header{Name: "applied-01.patch"})},
		{"does not cover", with(tar.Header{Name: "applied-1.patch"})},
		{"not a plain file", with(tar.Header{Name: "applied-1.patch", Typeflag: tar.TypeLink, Linkname: "seal"})},
		{"not a plain file", with(tar.Header{Name: "applied-1.patch", Mode: 0o4755})},
		{"extended header", with(tar.Header{Name: "applied-1.patch", PAXRecords: map[string]string{"SCHILY.xattr.user.a": "b"}})},
		{"limit of 4G", with(tar.Header{Name: "applied-1.patch", Size: 5 << 30})},
		{"limit of 64K", pack(t, entry{Header: tar.Header{Name: "seal", Size: 1 << 20}})},
		{"unpacks to more", zip(with(tar.Header{Name: "applied-1.patch", Size: 1 << 30}))},
		{"at most 4003", pack(t, many...)},
		{"belongs to no member", append(pack(t, entries...), with(tar.Header{Name: "more"})...)},
		{"seal: it is missing", pack(t, entries[1:]...)},
	} {
		if r, err := verify(c.archive); err != nil || r.Problem == nil || !strings.Contains(r.Problem.Error(), c.want) || r.Statement != nil {
			t.Errorf("want %q: %v, %v", c.want, r.Problem, err)
		}
	}
	entries[1].data = bytes.Replace(entries[1].data, []byte(`"version": 1`), []byte(`"version": 2`), 1)
	if _, err := verify(pack(t, entries...)); err == nil || !strings.Contains(err.Error(), "newer format") {
		t.Error(err)
	}
}

func TestEndlessPaddingMeetsTheBudget(t *testing.T) {
	if _, err := io.Copy(io.Discard, &unpacked{r: bytes.NewReader(make([]byte, 1<<20)), budget: 1000}); err == nil {
		t.Error("it was all read")
	}
}

func TestPolicyWithASecretIsNotKept(t *testing.T) {
	kept, policy := Kept(t.TempDir()), []byte("network.allow [\"hunter2.test\"]\n")
	digest := "sha256:" + journal.Hash(sha256.Sum256(policy)).String()
	must(t, kept.KeepPolicy(policy, strings.NewReplacer("hunter2", "x").Replace))
	if kept.Policy(digest) != nil {
		t.Error("it was kept")
	}
	must(t, kept.KeepPolicy(policy, strings.Clone))
	must(t, kept.KeepPolicy(policy, nil)) // the second time it is not even looked at
	if !bytes.Equal(kept.Policy(digest), policy) {
		t.Error("it was not kept")
	}
}

func FuzzVerify(f *testing.F) {
	archive, entries, verify := sample(f)
	f.Add(archive)
	f.Add(pack(f, entries...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := verify(data); err != nil || r.Problem != nil {
			return
		}
		must(t, walk(bytes.NewReader(data), int64(len(data)), func(name string, content io.Reader) error {
			got, err := io.ReadAll(content)
			if !slices.ContainsFunc(entries, func(e entry) bool { return e.Name == name && bytes.Equal(e.data, got) }) {
				t.Errorf("another %s passed", name)
			}
			return err
		}))
	})
}
