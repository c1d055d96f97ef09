//go:build !portable

package change

// canonical is a path as the file system compares it.
func canonical(p string) string { return p }
