package box

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"cordon/internal/keeper"
)

// withheld stands for a text that no keeper was there to redact.
const withheld = "[redacted]"

// Redact implements Venue. Without its keeper it lets nothing through.
func (l *Lodger) Redact(text string) string {
	const mostInAMessage = 1 << 20
	if len(text) > mostInAMessage {
		var out strings.Builder
		w := l.Redacting(&out)
		if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
			return withheld
		}
		return out.String()
	}
	if a := l.query(keeper.OpRedact, "", text); a.Error == nil || text == "" {
		return a.Text
	}
	return withheld
}

// Redacting implements Venue.
func (l *Lodger) Redacting(to io.Writer) io.WriteCloser {
	from, w := io.Pipe()
	done := make(chan error, 1)
	go func() {
		err := l.box.redacting(context.Background(), keeper.Asked{}, to, func(f *os.File) error {
			_, err := io.Copy(f, from)
			return err
		})
		_ = from.CloseWithError(err)
		done <- err
	}()
	return awaited{w, sync.OnceValue(func() error { return <-done })}
}

// awaited is a pipe whose Close waits for its reader.
type awaited struct {
	*io.PipeWriter
	wait func() error
}

func (a awaited) Close() error { return errors.Join(a.PipeWriter.Close(), a.wait()) }

// Know has the keeper redact one more value.
func (l *Lodger) Know(value string) { l.query(keeper.OpKnow, "", value) }
