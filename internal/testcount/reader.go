package testcount

import "bytes"

// Reader takes a command's output and counts the tests in it. Give it stdout
// and stderr merged, in the order written. It is not safe for concurrent use.
type Reader struct {
	line []byte
	res  Result
}

// NewReader returns a Reader that has seen no output.
func NewReader() *Reader { return &Reader{} }

// Write takes more output. It never fails.
func (r *Reader) Write(p []byte) (int, error) {
	for _, c := range p {
		if c != '\n' {
			if len(r.line) < 64 {
				r.line = append(r.line, c)
			}
			continue
		}
		for mark, n := range map[string]Counts{"--- PASS": {Passed: 1}, "--- FAIL": {Failed: 1}, "--- SKIP": {Skipped: 1}} {
			if bytes.HasPrefix(r.line, []byte(mark)) {
				r.res.Add(Result{Counts: n, Runners: []string{"go"}})
			}
		}
		r.line = r.line[:0]
	}
	return len(p), nil
}

// Result returns the counts. Call it when the output has ended.
func (r *Reader) Result() Result { return r.res }
