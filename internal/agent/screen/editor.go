package screen

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"cordon/internal/sys"
	"cordon/internal/sys/unix"
)

// ErrCancelled is what comes of Ctrl-C while a prompt is typed.
var ErrCancelled = errors.New("cancelled")

// ErrLineTooLong is for a typed line of which the editor may have dropped the end.
var ErrLineTooLong = errors.New("a typed line holds 4095 characters, so nothing was sent; paste it, or put it in a file")

const (
	maxTyped             = 4095
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
)

// Editor reads prompts from a terminal, with line editing and a history.
type Editor struct {
	In, Out *os.File
	history term.History
}

// Read returns the next prompt. A paste, or a backslash at a line's end, gives it
// more lines. The error is io.EOF after Ctrl-D. The terminal is raw only meanwhile.
func (e *Editor) Read(ctx context.Context) (prompt string, err error) {
	fd := int(e.In.Fd())
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	keys := &keyboard{ctx: ctx, in: e.In, Writer: e.Out}
	t := term.NewTerminal(keys, "> ")
	if e.history != nil {
		t.History = e.history
	}
	e.history = t.History
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = t.SetSize(width, height) // it has drawn nothing yet
	}
	t.SetBracketedPasteMode(true)
	defer func() {
		t.SetBracketedPasteMode(false)
		if err != nil {
			_, _ = io.WriteString(e.Out, "\r\n")
		}
		err = errors.Join(err, term.Restore(fd, saved))
	}()
	tooLong := false
	for {
		line, err := t.ReadLine()
		if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
			return "", err
		}
		tooLong = tooLong || !keys.pasted && utf8.RuneCountInString(line) > maxTyped
		line, more := strings.CutSuffix(line, `\`)
		if keys.pasting && more {
			line += `\`
		}
		switch prompt += line; {
		case more || keys.pasting:
			prompt += "\n"
			t.SetPrompt("  ")
		case tooLong:
			return "", ErrLineTooLong
		default:
			return prompt, nil
		}
	}
}

// keyboard hands the line editor one byte at a time, so that nothing is read past
// a prompt's end, and notes what the editor does not tell.
type keyboard struct {
	io.Writer
	ctx             context.Context
	in              *os.File
	recent          string
	pasting, pasted bool
}

func (k *keyboard) Read(p []byte) (int, error) {
	const glanceMS, ctrlC = 100, 3
	for k.ctx.Err() == nil {
		n, err := sys.AwaitInput(int(k.in.Fd()), glanceMS)
		if errors.Is(err, unix.EINTR) || err == nil && n == 0 {
			continue
		}
		if _, err := k.in.Read(p[:1]); err != nil {
			return 0, err
		}
		secondOfPair := p[0] == '\n' && strings.HasSuffix(k.recent, "\r")
		k.recent = k.recent[max(0, len(k.recent)+1-len(pasteStart)):] + string(p[:1])
		switch {
		case p[0] == ctrlC && !k.pasting:
			return 0, ErrCancelled
		case secondOfPair:
			continue
		case k.recent == pasteStart:
			k.pasting, k.pasted = true, true
		case k.recent == pasteEnd:
			k.pasting = false
		}
		return 1, nil
	}
	return 0, context.Cause(k.ctx)
}
