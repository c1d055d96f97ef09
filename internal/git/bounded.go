package git

import "io"

// Limited passes git's output on, and fails once that is more than Room bytes.
// Room is then negative.
type Limited struct {
	W    io.Writer
	Room int64
}

func (l *Limited) Write(p []byte) (int, error) {
	if l.Room -= int64(len(p)); l.Room < 0 {
		return 0, io.ErrShortWrite
	}
	return l.W.Write(p)
}

// Complaint keeps the start of git's stderr, which can have a line for each object
// of a box, and drops the rest.
type Complaint []byte

func (c *Complaint) Write(p []byte) (int, error) {
	const most = 2000
	*c = append(*c, p[:min(len(p), most-len(*c))]...)
	return len(p), nil
}
