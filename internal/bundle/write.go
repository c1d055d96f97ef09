package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"cordon/internal/fault"
	"cordon/internal/journal"
	"cordon/internal/text"
)

// Source is what an archive is made from.
type Source struct {
	Box     string
	Dir     string // the box's folder
	Log     *journal.Log
	Patch   *io.SectionReader
	Pending Pending
}

// member is a file of the archive. One with a path is opened when it is needed.
type member struct {
	name string
	path string
	data io.ReaderAt
	size int64
}

func inMemory(name string, data []byte) member {
	return member{name: name, data: bytes.NewReader(data), size: int64(len(data))}
}

func (m member) copyTo(w io.Writer) error {
	if m.size > limitOf(m.name) {
		return fault.New("%s is larger than an archive's limit of %s", m.name, text.Size(limitOf(m.name)))
	}
	if m.path != "" {
		f, err := os.Open(m.path)
		if err != nil {
			return err
		}
		defer f.Close()
		m.data = f
	}
	if _, err := io.CopyN(w, io.NewSectionReader(m.data, 0, m.size), m.size); err != nil {
		return fmt.Errorf("%s: %w", m.name, err)
	}
	return nil
}

// Write adds an export record to the log, seals it, and writes the archive.
func Write(w io.Writer, src Source, compress bool) (*Statement, error) {
	s, members, err := gather(src)
	if err != nil {
		return nil, err
	}
	statement, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return nil, err
	}
	statement = append(statement, '\n')
	seal, head, err := src.Log.SealWith(journal.Export{StatementSHA256: sha256.Sum256(statement)})
	if err != nil {
		return nil, err
	}
	// In this order one pass checks them, and the signature comes before the bulk.
	members = append([]member{
		inMemory(journal.SealFile, seal), inMemory(StatementFile, statement),
		{name: journal.LogFile, path: filepath.Join(src.Dir, journal.LogFile), size: head.Size},
	}, members...)
	if !compress {
		return s, writeTar(w, members)
	}
	zipped := gzip.NewWriter(w)
	if err := writeTar(zipped, members); err != nil {
		return nil, err
	}
	return s, zipped.Close()
}

// gather reads the log, and returns the statement and the members that it names.
func gather(src Source) (*Statement, []member, error) {
	s := &Statement{Type: statementType, PredicateType: predicateType}
	s.Predicate = Predicate{Version: Version, Box: src.Box, Pending: src.Pending, Policies: []Resource{}}
	p, kept, found := &s.Predicate, Kept(src.Dir), map[string]bool{}
	patches := []member{{name: PatchFile, data: src.Patch, size: src.Patch.Size()}}
	var policies []member
	for r, err := range journal.Read(src.Dir) {
		if err != nil {
			return nil, nil, err
		}
		switch e := r.Event.(type) {
		case journal.Header:
			p.Log.ID = e.ID
		case journal.Start:
			if name := policyName(e.PolicyDigest); !found[name] && len(policies) < maxOfAKind {
				if data := kept.Policy(e.PolicyDigest); data != nil {
					found[name], policies = true, append(policies, inMemory(name, data))
					p.Policies = append(p.Policies, resource(name, sha256.Sum256(data)))
				}
			}
		case journal.Apply:
			path := kept.Applied(e.Digest)
			if info, err := os.Stat(path); err == nil && len(patches) < maxOfAKind {
				m := member{name: appliedName(r.Seq), path: path, size: info.Size()}
				found[m.name], patches = true, append(patches, m)
			}
		}
		p.add(r, func(name string) bool { return found[name] })
		p.Log.Records, p.Log.Head = r.Seq, sha256.Sum256(r.Line)
	}
	for _, m := range patches {
		sum := sha256.New()
		if err := m.copyTo(sum); err != nil {
			return nil, nil, err
		}
		s.Subject = append(s.Subject, resource(m.name, journal.Hash(sum.Sum(nil))))
	}
	return s, append(policies, patches...), nil
}

func writeTar(w io.Writer, members []member) error {
	archive, now := tar.NewWriter(w), time.Now().Truncate(time.Second)
	for _, m := range members {
		if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: m.name, Size: m.size, Mode: 0o600, ModTime: now}); err != nil {
			return err
		}
		if err := m.copyTo(archive); err != nil {
			return err
		}
	}
	return archive.Close()
}
