package seatbelt

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden profile")

func sample() walls {
	return walls{
		places: []place{
			{"/Users/u/.local/state/cordon/copy", own}, {"/usr", readOnly}, {"/Users/u", readOnly}, {"/Users/u/.local/state/cordon", masked},
			{"/Users/u/out", writable}, {"/Users/u/out/a/b/.env", masked}, {"/Users/u/out/frozen", readOnly},
		},
		sockets: []string{"/Users/u/.local/state/cordon/inside"}, ports: []int{50001}, servers: []int{3000}, mark: "cordon.box.MARK",
	}
}

func modelOf(t testing.TB, w walls) (model, *profile) {
	t.Helper()
	p, err := w.profile()
	if err != nil {
		t.Fatal(err)
	}
	m, err := load(p.arguments())
	if err != nil {
		t.Fatal(err)
	}
	return m, p
}

func TestTheProfileIsTheGoldenOne(t *testing.T) {
	_, p := modelOf(t, sample())
	got := p.text.String() + "\n"
	for i, value := range p.params {
		got += fmt.Sprintf("; P%d=%s\n", i, value)
	}
	const golden = "testdata/sample.sb"
	if *update {
		if err := os.WriteFile(golden, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(golden); err != nil || strings.ReplaceAll(string(want), "\r\n", "\n") != got {
		t.Errorf("the profile is not %s (%v); look at what -update changes:\n%s", golden, err, got)
	}
}

func TestWhatTheProfileSays(t *testing.T) {
	m, _ := modelOf(t, sample())
	const state, out = "/Users/u/.local/state/cordon", "/Users/u/out"
	const folder, pty = "vnode-type DIRECTORY", "extension com.apple.sandbox.pty"
	for want, requests := range map[bool][][]string{
		true: {
			{"file-read-data", "/usr/lib/dyld"}, {"process-exec", "/usr/bin/true"}, {"file-read-data", "/System/Library/Perl/x"},
			{"file-write-create", state + "/copy/new"}, {"file-write-unlink", state + "/copy/old"}, {"file-link", state + "/copy/a"},
			{"file-read-metadata", state, folder}, {"file-write-unlink", out + "/a/other"}, {"file-write-data", "/dev/null"},
			{"network-outbound", tcp(50001)}, {"network-outbound", tcp(3000)}, {"network-bind", tcp(3000)},
			{"network-outbound", state + "/inside"}, {"network-bind", state + "/copy/s"}, {"network-outbound", state + "/copy/s"},
			{"signal", "", "target same-sandbox"}, {"process-info-pidinfo", "", "target same-sandbox"},
			{"file-read-data", "/dev/ttys001", pty}, {"sysctl-read", "hw.ncpu"}, {"ipc-posix-sem", "/mp-x"}, {"mach-lookup", "cordon.box.MARK"},
			{"sysctl-read", "sysctl.name2oid"}, {"sysctl-read", "kern.sysv.semmns"},
		},
		false: {
			{"file-read-data", "/Users/other/x"}, {"file-read-data", "/usrx"}, {"file-read-data", "/System/Volumes/Data/Users/u/x"},
			{"file-read-data", "/Library/Keychains/System.keychain"}, {"file-read-data", "/private/tmp/x"}, {"file-read-data", "/dev/disk0"},
			{"file-read-data", state + "/key"}, {"file-read-data", state, folder}, {"file-read-metadata", state + "/key"},
			{"file-write-data", "/usr/bin/true"}, {"file-write-mode", "/Users/u/x"}, {"file-write-data", out + "/frozen"},
			{"file-read-data", out + "/a/b/.env"}, {"file-link", out + "/a/b/.env"}, {"file-clone", out + "/a/b/.env"}, {"file-link", "/Users/u/x"},
			{"file-write-unlink", out + "/a/b/.env"}, {"file-write-unlink", out + "/a/b"}, {"file-write-unlink", out + "/a"}, {"file-write-unlink", out},
			{"file-clone", out + "/a", folder}, {"file-write-flags", state + "/copy/a"}, {"file-write-acl", state + "/copy/a"},
			{"system-fcntl", "", "fcntl-command 110"},
			{"network-outbound", tcp(22)}, {"network-outbound", "udp localhost:50001"}, {"network-outbound", "tcp4 192.0.2.1:50001"},
			{"network-outbound", "tcp6 localhost:50001"},
			{"network-bind", tcp(50001)}, {"network-inbound", tcp(8080)},
			{"network-outbound", "/private/var/run/mDNSResponder"}, {"network-outbound", out + "/s"}, {"network-bind", state + "/inside"},
			{"signal", "", "target others"}, {"process-info-pidinfo", "", "target others"}, {"mach-priv-task-port", "", "target same-sandbox"},
			{"sysctl-read", "kern.procargs2"}, {"sysctl-read", "kern.proc.all"}, {"sysctl-write", "hw.ncpu"},
			{"ipc-posix-shm-read-data", "/x"}, {"ipc-posix-sem", "/x"}, {"ipc-sysv-shm", ""}, {"ipc-sysv-sem", ""}, {"ipc-sysv-msg", ""},
			{"mach-lookup", "com.apple.SecurityServer"}, {"mach-lookup", "com.apple.pasteboard.1"}, {"mach-lookup", "com.apple.trustd.agent"},
			{"mach-lookup", "com.apple.coreservices.launchservicesd"}, {"mach-lookup", "cordon.box.MARK.not"}, {"mach-register", "x"},
			{"appleevent-send", ""}, {"lsopen", ""}, {"job-creation", ""}, {"user-preference-write", ""},
			{"file-read-data", "/dev/ttys001"}, {"file-write-data", "/dev/ttys001"}, {"file-ioctl", "/dev/ttys001", pty, "ioctl-command 2147578994"},
		},
	} {
		for _, r := range requests {
			if m.allows(r[0], r[1], r[2:]...) != want {
				t.Errorf("%q: allowed should be %v", r, want)
			}
		}
	}
}

// hostile would end a string, a list or an option, or widen a pattern, if it could.
var hostile = []string{
	`"`, `\`, `")) (allow default) (("`, "\n(allow default)", ";", "#|", `#"`, "(", ")", "=", "P0=x", "-D", "--", " ", "%s", ".*", "\xff", "é", "a", "ab",
}

// TestPathsAreOnlyData builds the same tree of places under plain and hostile names.
func TestPathsAreOnlyData(t *testing.T) {
	random := rand.New(rand.NewPCG(11, 0))
	for range 150 {
		names := slices.Clone(hostile)
		random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		pick := func() (plain, odd string) {
			for range 1 + random.IntN(4) {
				i := random.IntN(2)
				plain, odd = fmt.Sprint(plain, "/", i), odd+"/"+names[i]
			}
			return plain, odd
		}
		var plain, odd walls
		for range 1 + random.IntN(6) {
			a, b := pick()
			level := access(random.IntN(4))
			plain.places, odd.places = append(plain.places, place{a, level}), append(odd.places, place{b, level})
		}
		_, want := modelOf(t, plain)
		m, got := modelOf(t, odd)
		if got.text.String() != want.text.String() {
			t.Fatalf("%#v changes the rules", odd.places)
		}
		for range 6 {
			_, file := pick()
			checkAccess(t, m, odd.places, file)
		}
		for _, at := range odd.places {
			for dir := path.Dir(at.path); at.access < writable && dir != "/"; dir = path.Dir(dir) {
				if m.allows("file-write-unlink", dir) {
					t.Fatalf("%q can be renamed, with %q in it: %#v", dir, at.path, odd.places)
				}
			}
		}
	}
}

// checkAccess holds the profile to the deepest place above file.
func checkAccess(t *testing.T, m model, places []place, file string) {
	t.Helper()
	level := masked
search:
	for dir := file; dir != "/"; dir = path.Dir(dir) {
		for _, at := range slices.Backward(places) {
			if at.path == dir {
				level = at.access
				break search
			}
		}
	}
	for operation, least := range map[string]access{"file-read-data": readOnly, "file-clone": readOnly, "file-write-data": writable, "file-link": writable, "network-outbound": own} {
		if m.allows(operation, file) != (level >= least) {
			t.Fatalf("%s on %q, which has access %d among %#v", operation, file, level, places)
		}
	}
}

func FuzzProfile(f *testing.F) {
	for _, name := range append(hostile, "", "..", "a/", "a/../b", "\x00", strings.Repeat("x", maxPath)) {
		f.Add(name)
	}
	around := func(name string) walls {
		return walls{places: []place{{"/box", own}, {"/box/" + name, masked}}, sockets: []string{"/s/" + name}, mark: name}
	}
	f.Fuzz(func(t *testing.T, name string) {
		w := around(name)
		if _, err := w.profile(); err != nil {
			if full := "/box/" + name; path.Clean(full) == full && len(full) <= maxPath && !strings.Contains(full, "\x00") {
				t.Fatal(err)
			}
			return
		}
		m, got := modelOf(t, w)
		if _, want := modelOf(t, around("x"+strings.Repeat("/x", strings.Count(name, "/")))); got.text.String() != want.text.String() {
			t.Fatalf("%q changes the rules", name)
		}
		checkAccess(t, m, w.places, path.Clean("/box/"+name+"/x"))
		checkAccess(t, m, w.places, "/box/"+name+"x")
	})
}

func TestAPathThatCouldMatchNothingIsRefused(t *testing.T) {
	for _, name := range []string{"", "/", "a", "/a/", "/a/../b", "//a", "/a\x00b", "/" + strings.Repeat("x", maxPath)} {
		if _, err := (walls{places: []place{{name, masked}}}).profile(); err == nil {
			t.Errorf("%.20q is taken", name)
		}
	}
	if _, err := (walls{places: slices.Repeat([]place{{"/a", masked}}, maxPaths+1)}).profile(); err == nil || !strings.Contains(err.Error(), "limited to") {
		t.Errorf("too many paths: %v", err)
	}
}

func TestTheDataVolumeIsNotGrantedWhole(t *testing.T) {
	for name, refused := range map[string]bool{"/System": true, "/System/Volumes/Data": true, "/System/Applications": false} {
		if _, err := (walls{places: []place{{name, readOnly}}}).profile(); (err != nil) != refused {
			t.Errorf("%s: %v", name, err)
		}
	}
}
