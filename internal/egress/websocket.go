package egress

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
)

// From RFC 6455, section 5.2.
const (
	frameFinal      = 0x80
	frameReserved   = 0x70
	frameOpcode     = 0x0f
	frameIsControl  = 0x08
	frameMasked     = 0x80
	maxControlFrame = 125
)

// maxFragment is the most of a frame that is held. A longer one is passed on
// as several, which an intermediary may do where no extension is in use.
const maxFragment = 32 << 10

var errBadFrame = errors.New("the server sent a malformed WebSocket frame")

// scrubWebSocket scrubs a 101 response, and all that the server sends after it.
func scrubWebSocket(resp *http.Response, secrets Secrets) error {
	conn, ok := resp.Body.(io.ReadWriteCloser)
	if !ok || !strings.EqualFold(resp.Header.Get("Upgrade"), "websocket") || resp.Header["Sec-Websocket-Extensions"] != nil {
		return errors.New("it switches to another protocol than plain WebSocket")
	}
	resp.Status = "101 Switching Protocols"
	scrubHeader(resp.Header, secrets)
	resp.Body = &frameScrubber{ReadWriteCloser: conn, in: bufio.NewReaderSize(conn, 512), secrets: secrets}
	return nil
}

// frameScrubber reads a server's frames and yields them scrubbed. Each message
// is one stream, so a value is found across its fragments.
type frameScrubber struct {
	io.ReadWriteCloser
	in      *bufio.Reader
	secrets Secrets

	message io.WriteCloser // writes to clean; nil between messages
	clean   bytes.Buffer
	opcode  byte   // for the next fragment: the message's own, then continuation
	left    uint64 // of the present frame's payload
	final   bool   // the present frame ends its message
	out     bytes.Buffer
}

func (f *frameScrubber) Read(p []byte) (int, error) {
	for f.out.Len() == 0 {
		if err := f.step(); err != nil {
			return 0, err
		}
	}
	return f.out.Read(p)
}

func (f *frameScrubber) CloseWrite() error { return closeWrite(f.ReadWriteCloser) }

// step takes in a control frame, or up to maxFragment of a data frame.
func (f *frameScrubber) step() error {
	if f.left == 0 {
		first, size, err := f.readHeader()
		if err != nil {
			return err
		}
		if first&frameIsControl != 0 {
			return f.control(first, size)
		}
		if begins := first&frameOpcode != 0; begins != (f.message == nil) {
			return errBadFrame
		} else if begins {
			f.message, f.opcode = f.secrets.Scrub(&f.clean), first&frameOpcode
		}
		f.left, f.final = size, first&frameFinal != 0
	}
	n := min(f.left, maxFragment)
	if _, err := io.CopyN(f.message, f.in, int64(n)); err != nil {
		return err
	}
	if f.left -= n; f.left == 0 && f.final {
		if err := f.message.Close(); err != nil {
			return err
		}
		f.message, f.opcode = nil, f.opcode|frameFinal
	} else if f.clean.Len() == 0 {
		return nil
	}
	f.emit(f.opcode, f.clean.Bytes())
	f.clean.Reset()
	f.opcode = 0
	return nil
}

func (f *frameScrubber) readHeader() (first byte, size uint64, err error) {
	var b [8]byte
	if _, err := io.ReadFull(f.in, b[:2]); err != nil {
		return 0, 0, err
	}
	if first, size = b[0], uint64(b[1]); first&frameReserved != 0 || size&frameMasked != 0 {
		return 0, 0, errBadFrame
	}
	switch size {
	case 126:
		_, err = io.ReadFull(f.in, b[:2])
		size = uint64(binary.BigEndian.Uint16(b[:2]))
	case 127:
		_, err = io.ReadFull(f.in, b[:])
		size = binary.BigEndian.Uint64(b[:])
	}
	return first, size, err
}

func (f *frameScrubber) control(first byte, size uint64) error {
	if size > maxControlFrame {
		return errBadFrame
	}
	payload := make([]byte, size)
	if _, err := io.ReadFull(f.in, payload); err != nil {
		return err
	}
	clean := f.secrets.ScrubString(string(payload))
	f.emit(first, []byte(clean[:min(len(clean), maxControlFrame)]))
	return nil
}

func (f *frameScrubber) emit(first byte, payload []byte) {
	header := []byte{first, byte(len(payload))}
	switch n := len(payload); {
	case n > math.MaxUint16:
		header = binary.BigEndian.AppendUint64([]byte{first, 127}, uint64(n))
	case n > maxControlFrame:
		header = binary.BigEndian.AppendUint16([]byte{first, 126}, uint16(n))
	}
	f.out.Write(header)
	f.out.Write(payload)
}
