package cli

import "runtime/debug"

// version names the commit that the binary was built from, if Go recorded it.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version + ", built with " + info.GoVersion
	}
	return "unknown"
}
