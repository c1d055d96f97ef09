package worker

import (
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"

	"cordon/internal/text"
)

// codePrefix begins a code, and gives its version.
const codePrefix = "cordon1-"

// Code is an invitation as it travels. Its key lets a client know the worker, and
// its secret lets the worker know the client.
type Code struct {
	Key    Key
	Secret [16]byte
}

func codeEncoding() *base32.Encoding { return base32.StdEncoding.WithPadding(base32.NoPadding) }

func (c Code) String() string {
	body := slices.Concat(c.Key[:], c.Secret[:])
	check := sha256.Sum256(body)
	return codePrefix + strings.ToLower(codeEncoding().EncodeToString(append(body, check[:2]...)))
}

// ParseCode takes a code in any case, and with the breaks, quotes and dashes that
// a terminal or a chat may have put in. Its error does not repeat it.
func ParseCode(pasted string) (c Code, err error) {
	pasted = bare(pasted)
	body, ok := strings.CutPrefix(pasted, codePrefix)
	if !ok {
		return c, errors.New("that is no pairing code: one begins with " + codePrefix)
	}
	raw, _ := codeEncoding().DecodeString(strings.ToUpper(body))
	copy(c.Secret[:], raw[copy(c.Key[:], raw):])
	if c.String() != pasted {
		return Code{}, errors.New("the pairing code is mistyped or cut short")
	}
	return c, nil
}

// ReadCode is ParseCode for a terminal, a pipe or a file. It reads until it has a
// whole code, however many lines that takes, or what cannot become one.
func ReadCode(r io.Reader) (Code, error) {
	var read []byte
	for r, piece := io.LimitReader(r, 4096), make([]byte, 4096); ; {
		n, ended := r.Read(piece)
		read = append(read, piece[:n]...)
		pasted := string(text.UTF8(read))
		if c, err := ParseCode(pasted); err == nil || ended != nil || strings.HasSuffix(pasted, "\n") && !begun(pasted) {
			return c, err
		}
	}
}

// begun reports whether more lines could make a code of these.
func begun(pasted string) bool {
	pasted = bare(pasted)
	return pasted == "" || strings.HasPrefix(pasted, codePrefix) && len(pasted) < len(Code{}.String())
}

func bare(pasted string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		case unicode.Is(unicode.Dash, r):
			return '-'
		}
		return -1
	}, pasted)
}
