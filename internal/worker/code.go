package worker

import (
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"slices"
	"strings"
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

// ParseCode takes a code in any case, and with the breaks that a terminal or a
// chat may have put in. Its error does not repeat it.
func ParseCode(text string) (c Code, err error) {
	text = strings.ToLower(strings.Join(strings.Fields(strings.TrimPrefix(text, "\ufeff")), ""))
	body, ok := strings.CutPrefix(text, codePrefix)
	if !ok {
		return c, errors.New("that is no pairing code: one begins with " + codePrefix)
	}
	raw, _ := codeEncoding().DecodeString(strings.ToUpper(body))
	copy(c.Secret[:], raw[copy(c.Key[:], raw):])
	if c.String() != text {
		return Code{}, errors.New("the pairing code is mistyped or cut short")
	}
	return c, nil
}
