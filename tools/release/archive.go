package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"time"
)

// archive packs files beneath one directory. It has no entries for directories,
// so unpacking it into a prefix leaves the modes of those that exist alone.
func archive(name string, files []file, date time.Time) (file, error) {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, f := range sorted(files) {
		err := w.WriteHeader(&tar.Header{
			Name: name + "/" + f.name, Size: int64(len(f.data)), Mode: f.mode(), ModTime: date, Format: tar.FormatUSTAR,
		})
		if err == nil {
			_, err = w.Write(f.data)
		}
		if err != nil {
			return file{}, err
		}
	}
	if err := w.Close(); err != nil {
		return file{}, err
	}
	return gzipped(file{name + ".tar", b.Bytes()}, gzip.DefaultCompression)
}

// gzipped records neither a name nor a time.
func gzipped(f file, level int) (file, error) {
	var b bytes.Buffer
	w, err := gzip.NewWriterLevel(&b, level)
	if err == nil {
		_, err = w.Write(f.data)
	}
	if err == nil {
		err = w.Close()
	}
	return file{f.name + ".gz", b.Bytes()}, err
}
