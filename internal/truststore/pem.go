package truststore

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"syscall"

	"cordon/internal/fault"
	"cordon/internal/text"
)

// maxFile bounds a file of certificates. A system's bundle has about 220 KB.
const maxFile = 4 << 20

// ReadRoots reads the files of --upstream-ca, each PEM or one DER certificate.
// It returns the certificates as PEM, without anything else that they hold.
func ReadRoots(paths []string) ([]byte, error) {
	var all [][]byte
	for _, path := range paths {
		data, err := appendFile(nil, path)
		if err != nil {
			return nil, fault.Usage("cannot read the certificate authority: %w", err).Hint("mend the path in --upstream-ca or network.upstream_ca")
		}
		data = text.UTF8(data) // DER starts with no byte order mark
		found := certificates(data)
		if n := bytes.Count(data, []byte(begin)); n != len(found) {
			return nil, fault.Usage("%q has a certificate that is cut short or damaged", path).Hint("save the file again, with each %s line", end)
		} else if n == 0 {
			found = [][]byte{data}
		}
		for _, der := range found {
			if _, err := x509.ParseCertificate(der); err != nil {
				return nil, fault.Usage("%q does not hold valid certificates: %w", path, err).
					Hint("--upstream-ca takes a file with %s blocks, or one certificate in DER.", begin)
			}
		}
		all = append(all, found...)
	}
	return encode(all), nil
}

// appendFile appends a file, less any byte order mark, to data.
func appendFile(data []byte, path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fmt.Errorf("%q is not a regular file of at most %d MiB", path, maxFile>>20)
	}
	start, size := len(data), int(info.Size())
	data = slices.Grow(data, size)[:start+size]
	if _, err := io.ReadFull(f, data[start:]); err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	if rest, ok := bytes.CutPrefix(data[start:], []byte("\ufeff")); ok {
		data = append(data[:start], rest...)
	}
	return data, nil
}

const begin, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"

// certificates decodes the certificates in a PEM file, and skips all else.
// Unlike encoding/pem it takes files that were joined without a line break.
func certificates(data []byte) (ders [][]byte) {
	buffer := make([]byte, 0, base64.StdEncoding.DecodedLen(len(data)))
	for body := range bodies(data) {
		if more, ok := appendDER(buffer, body); ok {
			ders, buffer = append(ders, more[len(buffer):]), more
		}
	}
	return ders
}

// bodies yields the base64 of each certificate in a PEM file.
func bodies(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			_, rest, _ := bytes.Cut(data, []byte(begin))
			body, rest, ok := bytes.Cut(rest, []byte(end))
			if !ok || !yield(body) {
				return
			}
			data = rest
		}
	}
}

func appendDER(b, body []byte) ([]byte, bool) {
	if bytes.IndexByte(body, ' ') >= 0 || bytes.IndexByte(body, '\t') >= 0 {
		body = bytes.Join(bytes.Fields(body), nil)
	}
	more, err := base64.StdEncoding.AppendDecode(b, body)
	return more, err == nil && len(more) > len(b)
}

func encode(ders [][]byte) (data []byte) {
	for _, der := range ders {
		data = append(data, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return data
}
