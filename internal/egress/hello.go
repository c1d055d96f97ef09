package egress

import (
	"errors"

	"golang.org/x/crypto/cryptobyte"
)

// From RFC 8446 and RFC 6066.
const (
	recordAlert     = 21
	recordHandshake = 22
	recordHeader    = 5
	messageHello    = 1
	extensionSNI    = 0
)

var (
	errNotTLS   = errors.New("not TLS")
	errBadHello = errors.New("not a valid ClientHello")
)

// startsTLS reports whether head may be the start of a TLS record. An alert
// counts, since some servers skip one that comes before the hello.
func startsTLS(head []byte) bool {
	return len(head) > 0 && (head[0] == recordHandshake || head[0] == recordAlert) && (len(head) == 1 || head[1] == 3)
}

// readServerName returns the name in a ClientHello, or "" if it has none. The
// hello may span records. peek returns at least the first n bytes of the
// stream, and is never asked for more than maxHello.
func readServerName(peek func(n int) ([]byte, error)) (string, error) {
	if head, _ := peek(2); len(head) < 2 || !startsTLS(head) {
		if len(head) == 1 && startsTLS(head) {
			return "", errBadHello // or the rest could follow unread
		}
		return "", errNotTLS
	}
	var message []byte
	for at := 0; at+recordHeader <= maxHello; {
		stream, err := peek(at + recordHeader)
		if err != nil {
			return "", err
		}
		start := at + recordHeader
		end := start + int(stream[at+3])<<8 + int(stream[at+4])
		if stream[at] != recordHandshake || end == start || end > maxHello {
			break
		}
		if stream, err = peek(end); err != nil {
			return "", err
		}
		message, at = append(message, stream[start:end]...), end

		var body cryptobyte.String
		if message[0] != messageHello {
			break
		}
		if s := cryptobyte.String(message[1:]); s.ReadUint24LengthPrefixed(&body) {
			return serverName(body)
		}
	}
	return "", errBadHello
}

// serverName refuses a hello with several names: servers differ on which holds.
func serverName(hello cryptobyte.String) (string, error) {
	const versionAndRandom = 2 + 32
	var skipped, extensions, name cryptobyte.String
	if !hello.Skip(versionAndRandom) ||
		!hello.ReadUint8LengthPrefixed(&skipped) || // session
		!hello.ReadUint16LengthPrefixed(&skipped) || // cipher suites
		!hello.ReadUint8LengthPrefixed(&skipped) { // compression
		return "", errBadHello
	}
	if !hello.Empty() && (!hello.ReadUint16LengthPrefixed(&extensions) || !hello.Empty()) {
		return "", errBadHello
	}
	for !extensions.Empty() {
		var kind uint16
		var data, names cryptobyte.String
		if !extensions.ReadUint16(&kind) || !extensions.ReadUint16LengthPrefixed(&data) {
			return "", errBadHello
		}
		if kind != extensionSNI {
			continue
		}
		var nameType uint8
		if name != nil || !data.ReadUint16LengthPrefixed(&names) || !data.Empty() ||
			!names.ReadUint8(&nameType) || nameType != 0 ||
			!names.ReadUint16LengthPrefixed(&name) || name.Empty() || !names.Empty() {
			return "", errBadHello
		}
	}
	return string(name), nil
}
