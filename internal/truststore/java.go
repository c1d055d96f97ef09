package truststore

import (
	"crypto/sha1"
	"encoding/binary"
	"strconv"
)

// javaStore writes the certificates of a PEM bundle as a JKS key store, which
// every Java reads. keytool would take half a second.
func javaStore(bundle []byte) []byte {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	// The store ends with a checksum, whose input starts with a password in
	// UTF-16 and a fixed phrase. This is the password of Java's own store.
	const salt = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t" + "Mighty Aphrodite"
	b := append(make([]byte, 0, len(bundle)), salt...)
	number := func(n uint32) { b = binary.BigEndian.AppendUint32(b, n) }
	text := func(s string) { b = append(binary.BigEndian.AppendUint16(b, uint16(len(s))), s...) }
	number(magic)
	number(version)
	number(0) // the count, once it is known
	countAt, count := len(b)-4, 0
	der := make([]byte, 0, 4<<10)
	for body := range bodies(bundle) {
		var ok bool
		if der, ok = appendDER(der[:0], body); !ok {
			continue
		}
		number(trustedCertificate)
		text(strconv.Itoa(count))               // alias
		b = binary.BigEndian.AppendUint64(b, 0) // date
		text("X.509")
		number(uint32(len(der)))
		b = append(b, der...)
		count++
	}
	binary.BigEndian.PutUint32(b[countAt:], uint32(count))
	sum := sha1.Sum(b)
	return append(b, sum[:]...)[len(salt):]
}
