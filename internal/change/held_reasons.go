package change

// HeldReasons returns a function that says why a path of a project is held by its
// name, or returns "". extra are further patterns, in gitignore syntax.
func HeldReasons(extra []string) func(path string, isDir bool) string {
	return newHolder(extra).reason
}
