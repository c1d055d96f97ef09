package journal

import "bytes"

// Export says that an archive of evidence was made. It is the last record of
// the log in that archive, so the seal covers the statement, and through the
// statement every other member.
type Export struct {
	StatementSHA256 Hash `json:"statement_sha256"`
}

// Type implements Event.
func (Export) Type() string { return "export" }

// SealWith adds a record and seals the log before any other writer can add one.
// It returns that seal, and the end of the log that it covers.
func (l *Log) SealWith(e Event) (seal []byte, head Head, err error) {
	err = l.locked(func() error {
		if err := l.catchUp(false); err != nil {
			return err
		}
		if err := l.checkSeal(l.head.Size); err != nil {
			return err
		}
		if l.newKey() { // its record must not come after e
			if err := l.syncAndSeal(); err != nil {
				return err
			}
		}
		if err := l.write("", e, false); err != nil {
			return err
		}
		if err := l.syncAndSeal(); err != nil {
			return err
		}
		seal, head = bytes.Clone(l.sealed.file), l.head
		return nil
	})
	return seal, head, err
}
