package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"
)

// Hash is the SHA-256 of a record's line, without its newline.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText spells h in hex.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) || bytes.ContainsAny(text, "ABCDEF") {
		return errors.New("a hash is 64 lower-case hex digits")
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// Head is the end of a chain.
type Head struct {
	Records int64 `json:"records"`
	Size    int64 `json:"size"`
	Hash    Hash  `json:"head"`
}

// after returns the head once line has been added.
func (h Head) after(line []byte) Head {
	return Head{h.Records + 1, h.Size + int64(len(line)) + 1, sha256.Sum256(line)}
}

// Record is one line of a log.
type Record struct {
	Seq   int64
	Time  time.Time
	Run   string
	Event Event
	// Line is the record as stored, without its newline. It is overwritten
	// when the next record is read.
	Line []byte
	// Uncontained says that it is of something that had no walls.
	Uncontained bool
}

const timeLayout = "2006-01-02T15:04:05.000Z"

// encode returns the line, with no newline, that puts e after head.
func encode(head Head, now time.Time, run string, e Event) ([]byte, error) {
	members, err := membersOf(e)
	if err != nil {
		return nil, err
	}
	line := fmt.Appendf(make([]byte, 0, len(members)+200), `{"seq":%d,"prev":"%s","type":"%s","time":"%s",`,
		head.Records+1, head.Hash, e.Type(), now.UTC().Format(timeLayout))
	if run != "" {
		id, err := marshal(quoteBytes(run))
		if err != nil {
			return nil, err
		}
		line = append(AppendInert(append(line, `"run":`...), id), ',')
	}
	if line = AppendInert(line, members[1:]); len(line) > MaxRecord {
		return nil, errTooLong
	}
	return line, nil
}

// marshal is json.Marshal that leaves "&&" and ">" readable.
func marshal(v any) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSpace(b.Bytes()), err
}

// link is the fixed beginning of a record.
type link struct {
	seq  int64
	prev Hash
	kind []byte
}

var errNotRecord = errors.New("it is not a well-formed record")

// parseLink checks that line is a record, and returns its place in the chain.
func parseLink(line []byte) (link, error) {
	rest, ok1 := bytes.CutPrefix(line, []byte(`{"seq":`))
	digits, rest, ok2 := bytes.Cut(rest, []byte(`,"prev":"`))
	prev, rest, ok3 := bytes.Cut(rest, []byte(`","type":"`))
	kind, _, ok4 := bytes.Cut(rest, []byte(`"`))
	seq, err := strconv.ParseUint(string(digits), 10, 63)
	l := link{seq: int64(seq), kind: kind}
	if !ok1 || !ok2 || !ok3 || !ok4 || err != nil || l.prev.UnmarshalText(prev) != nil || !json.Valid(line) {
		return link{}, errNotRecord
	}
	return l, nil
}

// Decode reads one line of a log, without its newline.
func Decode(line []byte) (Record, error) {
	l, err := parseLink(line)
	if err != nil {
		return Record{}, err
	}
	var common struct {
		Time        time.Time `json:"time"`
		Run         string    `json:"run"`
		Uncontained bool      `json:"uncontained"`
	}
	if json.Unmarshal(line, &common) != nil {
		return Record{}, errNotRecord
	}
	r := Record{l.seq, common.Time, unquoteBytes(common.Run), Unknown{string(l.kind)}, line, common.Uncontained}
	if decodeEvent := decoderFor(string(l.kind)); decodeEvent != nil {
		r.Event, err = decodeEvent(line)
	}
	return r, err
}

func decodeAs[E Event](line []byte) (Event, error) {
	var e E
	if json.Unmarshal(line, &e) != nil {
		return nil, errNotRecord
	}
	if !bytes.Contains(line, []byte(`\u0000`)) {
		return e, nil
	}
	return mapStrings(e, unquoteBytes), nil
}
