package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/term"

	"cordon/internal/secret"
)

// The terminal marks pasted text, so that a pasted line break is not Enter and
// the lines after it do not reach the shell.
const (
	markPastes, unmarkPastes = "\x1b[?2004h", "\x1b[?2004l"
	pasteStart, pasteEnd     = "\x1b[200~", "\x1b[201~"
)

// readSecret takes a value from standard input, with a prompt on a terminal.
func (a *app) readSecret(name string) (string, error) {
	if !isTerminal(a.stdin) {
		return secret.ReadValue(a.stdin)
	}
	// Raw mode, since the kernel's line editor silently cuts a line at 4,095 bytes.
	fd := int(a.stdin.Fd())
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	on, off := "", ""
	if isTerminal(a.stderr) && !dumbTerminal() {
		on, off = markPastes, unmarkPastes
	}
	defer func() {
		_ = term.Restore(fd, saved)
		fmt.Fprintln(a.stderr, off)
	}()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	fmt.Fprintf(a.stderr, "%sValue of %s (not shown): ", on, name)

	var typed string
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = readUnseen(a.stdin)
		done <- err
	}()
	select {
	case <-signals:
		return "", errInterrupted
	case err := <-done:
		if err != nil {
			return "", err
		}
		return secret.ReadValue(strings.NewReader(strings.TrimSuffix(typed, "\n") + "\n"))
	}
}

var errInterrupted = errors.New("interrupted")

// readUnseen reads keys up to Enter, with the usual ways to erase and give up.
func readUnseen(keys io.Reader) (string, error) {
	const ctrlC, ctrlD, ctrlU, backspace, del = 3, 4, 21, 8, 127
	var line []byte
	pasting := false
	for r := bufio.NewReader(keys); ; {
		c, err := r.ReadByte()
		switch {
		case err != nil:
			return "", err
		case c == ctrlC:
			return "", errInterrupted
		case pasting && c == '\r': // as terminals send a pasted line break
			line = append(line, '\n')
		case pasting:
			line = append(line, c)
		case c == '\r' || c == '\n' || c == ctrlD:
			if rest, _ := r.Peek(r.Buffered()); len(bytes.Trim(rest, "\r\n\x04")) > 0 {
				return "", errors.New("it has several lines; give such a value on standard input")
			}
			if bytes.IndexByte(line, 0x1b) >= 0 {
				return "", errors.New("it holds an arrow or function key")
			}
			return string(line), nil
		case c == ctrlU:
			line = line[:0]
		case c == backspace || c == del:
			_, size := utf8.DecodeLastRune(line)
			line = line[:len(line)-size]
		default:
			line = append(line, c)
		}
		if rest, ok := bytes.CutSuffix(line, []byte(pasteStart)); ok {
			line, pasting = rest, true
		} else if rest, ok := bytes.CutSuffix(line, []byte(pasteEnd)); ok {
			line, pasting = rest, false
		}
	}
}
