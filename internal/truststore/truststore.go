// Package truststore makes the runtimes in a box trust more certificate
// authorities than the host does: the run's own, and those that the user names.
//
// It changes no system store. It returns files for the box, and the variables
// that point at them. Most variables replace a runtime's roots, so their files
// hold the host's roots as well.
package truststore

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Dir is where the files go in a box.
const Dir = "/run/cordon/trust"

// Store is what a box needs.
type Store struct {
	Files map[string][]byte // by absolute path
	Env   map[string]string
}

// bundleVariables each name a file that replaces a runtime's roots.
var bundleVariables = [...]string{
	"SSL_CERT_FILE", // OpenSSL, Python's ssl, Go, Ruby, rustls-native-certs, .NET
	"CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO",
	"AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// extraVariables each name a file that adds to a runtime's roots.
var extraVariables = [...]string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"}

// systemBundles is where distributions keep their roots.
var systemBundles = [...]string{
	"/etc/ssl/certs/ca-certificates.crt",                // Debian, Ubuntu, Arch, Alpine, NixOS
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora, RHEL
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem", // openSUSE
	"/etc/ssl/cert.pem",      // macOS
}

// Build returns a store that adds the PEM certificates in extra to what each
// runtime trusts on the host, whose variables getenv gives. With no extra the
// store is empty. It is on the start path, so it copies and does not parse.
func Build(extra []byte, getenv func(string) string) (Store, error) {
	if len(extra) == 0 {
		return Store{}, nil
	}
	b := builder{Store{map[string][]byte{}, map[string]string{}}, extra, map[string]string{}}
	common := firstFile(append([]string{getenv("SSL_CERT_FILE")}, systemBundles[:]...)...)
	for _, name := range bundleVariables {
		base := common
		if own := firstFile(getenv(name)); own != "" {
			base = own
		}
		if err := b.point(name, base); err != nil {
			return Store{}, err
		}
	}
	for _, name := range extraVariables {
		if err := b.point(name, firstFile(getenv(name))); err != nil {
			return Store{}, err
		}
	}
	// Built with GnuTLS, as on Debian, wget heeds no variable but this.
	b.Env["SYSTEM_WGETRC"], b.Files[Dir+"/wgetrc"] = Dir+"/wgetrc", []byte("ca_certificate = "+b.Env["SSL_CERT_FILE"]+"\n")
	if hasJava(getenv) {
		const path = Dir + "/java.jks"
		b.Files[path] = javaStore(b.Files[b.Env["SSL_CERT_FILE"]])
		b.Env["JAVA_TOOL_OPTIONS"] = "-Djavax.net.ssl.trustStore=" + path + " -Djavax.net.ssl.trustStoreType=JKS"
	}
	return b.Store, nil
}

type builder struct {
	Store
	extra  []byte
	copies map[string]string // a host's file to the box's
}

// point sets a variable to a file that has the extra certificates, and then
// those of the host's file base, if there is one.
func (b *builder) point(name, base string) error {
	if b.copies[base] == "" {
		content := slices.Clone(b.extra)
		if base != "" {
			var err error
			if content, err = appendFile(content, base); err != nil {
				return fmt.Errorf("cannot read the host's trusted certificates for %s: %w", name, err)
			}
		}
		// One file often serves for a certificate and its key.
		if bytes.Contains(content, []byte("PRIVATE KEY-")) {
			content = encode(certificates(content))
		}
		path := Dir + "/" + strings.ToLower(name) + ".pem"
		b.copies[base], b.Files[path] = path, content
	}
	b.Env[name] = b.copies[base]
	return nil
}

// firstFile returns the first path that leads to a regular file, or "".
func firstFile(paths ...string) string {
	for _, path := range paths {
		// A relative path would be read from the project, which is not trusted.
		if !filepath.IsAbs(path) {
			continue
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

func hasJava(getenv func(string) string) bool {
	return getenv("JAVA_HOME") != "" || slices.ContainsFunc(filepath.SplitList(getenv("PATH")), func(dir string) bool {
		return firstFile(dir+"/java") != ""
	})
}
