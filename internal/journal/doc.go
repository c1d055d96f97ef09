// Package journal keeps a box's log: a hash chain of JSON records, and a
// signature over its end. docs/log-format.md is the full specification.
//
// log.jsonl holds one record a line. Each begins with exactly these members,
// so that a chain can be checked without decoding it:
//
//	{"seq":7,"prev":"<SHA-256 of line 6, without its newline>","type":"exit",
//
// seal holds an armoured SSH signature, and then the one line that it signs,
// which gives the log's id, record count, size and last hash.
//
// Writers take turns through an exclusive flock on log.jsonl. Each also holds
// a shared flock on seal for as long as it has the log open, which is how the
// unsealed records of a live writer are told from those of a dead one.
package journal

// The two files in a log's folder.
const (
	LogFile  = "log.jsonl"
	SealFile = "seal"
)

// Version is the format that this package writes, and the newest it reads.
const Version = 1

// MaxRecord is the size of the largest record. Linux caps argv at 6 MiB, and
// no byte takes more than eight to spell.
const MaxRecord = 64 << 20
