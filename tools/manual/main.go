// Command manual writes what is generated from the code.
//
//	go run ./tools/manual -man DIR   # man pages, dated by SOURCE_DATE_EPOCH
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	man := flag.String("man", "", "write the man pages to `DIR`")
	flag.Parse()
	if flag.NArg() > 0 || *man == "" {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*man); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func run(man string) error {
	date, err := manDate(os.Getenv("SOURCE_DATE_EPOCH"))
	if err != nil {
		return err
	}
	return write(man, manPages(date))
}

func write(dir string, files map[string]string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}
