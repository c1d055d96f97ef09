package git

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
)

// This file parses gitformat-index(5), versions 2 to 4.

const (
	headerSize   = 12
	statSize     = 40
	extendedFlag = 0x40      // in the first byte of an entry's flags
	maxNames     = 512 << 20 // version 4 names, once they are spelled out
)

var errDamaged = errors.New("the index is damaged")

// table locates entries in the files where they lie. It holds no pointer for
// each entry, so filling it costs one allocation and the collector nothing.
type table struct {
	idSize  int
	buffers [][]byte
	slots   []slot
}

type slot struct {
	record, name, nameLen uint32
	recordIn, nameIn      uint8 // indexes into buffers
}

func (t *table) name(s slot) []byte { return t.buffers[s.nameIn][s.name : s.name+s.nameLen] }

// parse fills the table. shared fetches the other half of a split index.
func (t *table) parse(data []byte, shared func(id string) ([]byte, error)) error {
	own, link, err := t.parseFile(data)
	if t.slots = own; err != nil || link == nil {
		return err
	}
	if len(link) < t.idSize {
		return errDamaged
	}
	id, bitmaps := link[:t.idSize], link[t.idSize:]
	if bytes.Count(id, []byte{0}) == len(id) {
		return nil
	}
	if data, err = shared(hex.EncodeToString(id)); err != nil {
		return err
	}
	base, _, err := t.parseFile(data)
	if err != nil {
		return err
	}
	return t.join(base, own, bitmaps)
}

// parseFile returns a file's entries and its "link" extension.
func (t *table) parseFile(data []byte) (slots []slot, link []byte, err error) {
	if len(data) < headerSize+t.idSize || string(data[:4]) != "DIRC" {
		return nil, nil, errDamaged
	}
	data = data[:len(data)-t.idSize]
	slots, rest, err := t.parseEntries(data)
	for err == nil && len(rest) >= 8 {
		kind, size := string(rest[:4]), int(binary.BigEndian.Uint32(rest[4:]))
		if rest = rest[8:]; size > len(rest) {
			return nil, nil, errDamaged
		}
		if kind == "link" {
			link = rest[:size]
		} else if kind != "sdir" && (kind[0] < 'A' || kind[0] > 'Z') {
			err = fmt.Errorf("it needs the unknown extension %q", kind)
		}
		rest = rest[size:]
	}
	return slots, link, err
}

func (t *table) parseEntries(data []byte) (slots []slot, rest []byte, err error) {
	version, count := binary.BigEndian.Uint32(data[4:]), int(binary.BigEndian.Uint32(data[8:]))
	fixed := statSize + t.idSize + 2
	if version < 2 || version > 4 {
		return nil, nil, fmt.Errorf("index version %d is unknown", version)
	} else if count > len(data)/fixed {
		return nil, nil, errDamaged
	}
	in := uint8(len(t.buffers))
	slots = make([]slot, count)
	var names, previous []byte
	if version == 4 {
		names = make([]byte, 0, len(data)/2)
	}
	at := headerSize
	for i := range slots {
		name := at + fixed
		if name+2 > len(data) {
			return nil, nil, errDamaged
		}
		length := int(binary.BigEndian.Uint16(data[name-2:]) & 0xfff)
		if data[name-2]&extendedFlag != 0 {
			name += 2
		}
		strip := 0
		if version == 4 {
			if strip, name = varint(data, name); strip < 0 || strip > len(previous) {
				return nil, nil, errDamaged
			}
		}
		if version == 4 || length == 0xfff {
			length = bytes.IndexByte(data[name:], 0)
		}
		if length < 0 || name+length >= len(data) || len(names) > maxNames {
			return nil, nil, errDamaged
		}
		if version < 4 {
			slots[i] = slot{uint32(at), uint32(name), uint32(length), in, in}
			at += (name - at + length + 8) &^ 7
			continue
		}
		start := len(names)
		names = append(append(names, previous[:len(previous)-strip]...), data[name:name+length]...)
		previous = names[start:]
		slots[i] = slot{uint32(at), uint32(start), uint32(len(previous)), in, in + 1}
		at = name + length + 1
	}
	if at > len(data) {
		return nil, nil, errDamaged
	}
	t.buffers = append(t.buffers, data, names)
	return slots, data[at:], nil
}

// varint reads git's offset encoding, and returns -1 if it is malformed.
func varint(data []byte, at int) (value, next int) {
	for ; at < len(data) && value < maxNames; at++ {
		if value = value<<7 | int(data[at]&0x7f); data[at] < 0x80 {
			return value, at + 1
		}
		value++
	}
	return -1, at
}

// join applies a split index's own entries to the shared ones.
func (t *table) join(base, own []slot, bitmaps []byte) error {
	deleted, replaced := make([]bool, len(base)), make([]bool, len(base))
	if len(bitmaps) > 0 {
		rest, ok := readBitmap(bitmaps, deleted)
		if _, ok2 := readBitmap(rest, replaced); !ok || !ok2 {
			return errDamaged
		}
	}
	kept := base[:0]
	for i, s := range base {
		if replaced[i] {
			if len(own) == 0 {
				return errDamaged
			}
			s.record, s.recordIn, own = own[0].record, own[0].recordIn, own[1:]
		}
		if !deleted[i] {
			kept = append(kept, s)
		}
	}
	t.slots = make([]slot, 0, len(kept)+len(own))
	for _, s := range own {
		i, found := slices.BinarySearchFunc(kept, s, t.compare)
		t.slots = append(append(t.slots, kept[:i]...), s)
		if kept = kept[i:]; found {
			kept = kept[1:]
		}
	}
	t.slots = append(t.slots, kept...)
	return nil
}

func (t *table) compare(a, b slot) int {
	if order := bytes.Compare(t.name(a), t.name(b)); order != 0 {
		return order
	}
	return t.entry(a).Stage - t.entry(b).Stage
}

// readBitmap expands an EWAH bitmap into bits, and returns what follows it.
func readBitmap(data []byte, bits []bool) (rest []byte, ok bool) {
	if len(data) < 12 {
		return nil, false
	}
	size := 8 * int(binary.BigEndian.Uint32(data[4:]))
	if size > len(data)-12 {
		return nil, false
	}
	at, literals := 0, 0
	for words := data[8 : 8+size]; len(words) > 0; words = words[8:] {
		word := binary.BigEndian.Uint64(words)
		length := 64
		if literals > 0 {
			literals--
		} else { // a run of equal bits, and the count of plain words after it
			length, literals, word = 64*int(word>>1&0xffffffff), int(word>>33), -(word & 1)
		}
		for i := 0; word != 0 && i < length; i++ {
			if word>>(i%64)&1 != 0 {
				if at+i >= len(bits) {
					return nil, false
				}
				bits[at+i] = true
			}
		}
		at = min(at+length, len(bits))
	}
	return data[12+size:], true
}
