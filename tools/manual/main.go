// Command manual writes what is generated from the code. Run it at the top of
// the repository:
//
//	go run ./tools/manual            # the reference and the JSON Schema, in docs/
//	go run ./tools/manual -man DIR   # only the man pages, dated by SOURCE_DATE_EPOCH
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"cordon/internal/schema"
)

func main() {
	man := flag.String("man", "", "write the man pages to `DIR`, and leave docs/ alone")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(*man); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func run(man string) error {
	if man != "" {
		date, err := manDate(os.Getenv("SOURCE_DATE_EPOCH"))
		if err != nil {
			return err
		}
		return write(man, manPages(date))
	}
	files, err := reference("docs")
	if err != nil {
		return err
	}
	return write("docs", files)
}

// reference returns what the generated files in docs should hold, by name.
func reference(docs string) (map[string]string, error) {
	configuration, err := configurationPage(docs)
	if err != nil {
		return nil, err
	}
	described, err := json.MarshalIndent(schema.Config(), "", "  ")
	return map[string]string{
		"command-reference.md": commandPage(),
		configurationFile:      configuration,
		"cordon.schema.json":   string(described) + "\n",
	}, err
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
