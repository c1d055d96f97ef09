package view

import (
	"runtime"
	"strings"
)

// What macOS keeps elsewhere. /System is the seatbelt backend's own business, and
// Homebrew is in /opt or /usr.

const onMac = runtime.GOOS == "darwin"

var (
	macSystemDirs = [...]string{
		"/Library/Developer/CommandLineTools", "/Library/Developer/Toolchains", "/Library/Developer/PrivateFrameworks",
		"/Library/Frameworks", "/Library/Java/JavaVirtualMachines", "/Library/Perl", "/Library/Python", "/Library/Ruby", "/Library/Fonts",
		"/Library/Preferences/com.apple.dt.Xcode.plist", // that its licence has been accepted
		"/private/var/select",                           // which shell /bin/sh is
	}
	// xcodeLinks lead to what xcode-select has chosen. /usr/bin/git and cc start that.
	xcodeLinks = [...]string{"/private/var/db/xcode_select_link", "/private/var/select/developer_dir", "/Applications/Xcode.app"}
	// homebrews hold the user's databases and the settings of their servers.
	homebrews      = [...]string{"/opt/homebrew", "/usr/local", "/opt/local"}
	homebrewsOwn   = [...]string{"var", "etc/npmrc", "etc/gitconfig", "etc/my.cnf", "etc/redis.conf", "etc/wireguard", "etc/openssl@3/private"}
	macUsersPlaces = [...]string{"Library/Application Support", "Library/Caches", "Library/Keychains", "/private/tmp", "/private/var/folders"}
	// macRoots are files of trusted certificates. Homebrew's also has the keychain's.
	macRoots = [...]string{"/opt/homebrew/etc/ca-certificates/cert.pem", "/usr/local/etc/ca-certificates/cert.pem", "/etc/ssl/cert.pem"}
)

// macSystem adds to system. Its paths lie beneath root, which only a test sets.
func (b *builder) macSystem(root string) {
	for _, dir := range macSystemDirs {
		b.systemDir(root + dir)
	}
	for _, link := range xcodeLinks {
		if t, ok := b.follow(root + link); ok {
			// Xcode's tools load frameworks from all over its bundle.
			if app, _, found := strings.Cut(t.real, ".app/Contents/"); found {
				t.real = app + ".app"
			}
			if !b.tooWide(t.real) && !b.boxWrites(t) {
				b.systemDir(t.real)
			}
		}
	}
	for _, prefix := range homebrews {
		b.maskThose(root+prefix, homebrewsOwn[:])
	}
}

// macTrust has programs verify certificates against a file, since a box cannot ask
// the system. Go does so from 1.27, and in a module for an older Go only if it is told.
func (b *builder) macTrust(root string, env map[string]string) {
	env["GODEBUG"] = "x509sslcertoverrideplatform=1"
	for _, path := range macRoots {
		if env["SSL_CERT_FILE"] == "" && b.reachable(root+path) {
			env["SSL_CERT_FILE"] = root + path
		}
	}
}

// holdsMacData reports whether path is at or above a place where macOS keeps the data
// of all the user's programs.
func (b *builder) holdsMacData(path string) bool {
	for _, kept := range macUsersPlaces {
		if Within(b.inHome(kept), path) {
			return true
		}
	}
	return false
}
