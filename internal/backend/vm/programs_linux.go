package vm

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"cordon/internal/backend/native/clone"
	"cordon/internal/fault"
	"cordon/internal/hostpath"
	"cordon/internal/view"
)

// systemDirs hold the host's programs and their libraries.
func systemDirs() []string {
	return []string{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/gnu/store"}
}

func inSystem(path string) bool {
	return slices.ContainsFunc(systemDirs(), func(dir string) bool { return view.Within(path, dir) })
}

// findProgram looks on PATH and then in more directories, and returns "" if it
// finds nothing. It takes only the system's, and no link of a project's to one.
func findProgram(name string, more ...string) string {
	for _, dir := range append(hostpath.Dirs(), more...) {
		path, err := filepath.EvalSymlinks(filepath.Join(dir, name))
		if err == nil && inSystem(path) && unix.Access(path, unix.X_OK) == nil {
			return path
		}
	}
	return ""
}

func findQEMU() (string, error) {
	b := thisBoard()
	if path := findProgram(b.qemu); path != "" {
		return path, nil
	}
	return "", fault.New("the vm backend needs QEMU, and PATH leads to no %s among the system's programs", b.qemu).
		Hint("%s", install(b.debianQEMU, b.fedoraQEMU))
}

// install gives the commands that install a package.
func install(debian, fedora string) string {
	return "Debian or Ubuntu: sudo apt install " + debian + "\nFedora: sudo dnf install " + fedora
}

// fileServer is one of the two programs named virtiofsd: the one in C that came
// with QEMU until version 8, or its successor in Rust.
type fileServer struct {
	path string
	rust bool
}

func findFileServer() (s fileServer, err error) {
	if s.path = findProgram("virtiofsd", "/usr/libexec", "/usr/lib/qemu", "/usr/lib", "/usr/local/libexec"); s.path == "" {
		return s, fault.New("the vm backend needs virtiofsd, which is not installed").
			Hint("%s\nDebian 12 and Ubuntu 22.04 have it in qemu-system-common", install("virtiofsd", "virtiofsd"))
	}
	// They report their versions alike, and asking would take a process.
	program, err := os.ReadFile(s.path)
	s.rust = bytes.Contains(program, []byte("shared-dir"))
	return s, err
}

// argv has the server take its listener from stdin and keep no capability. It
// must stay in the jail's mount namespace, to see masks that are added later.
// Without submounts, files of two file systems could pass for the same one.
func (s fileServer) argv(descriptors int) []string {
	const powerless = "-chown:-dac_override:-fowner:-fsetid:-setgid:-setuid:-mknod:-setfcap"
	argv := []string{s.path, "--fd=0", "--rlimit-nofile=" + strconv.Itoa(descriptors)}
	if s.rust { // its chroot is for root alone
		return append(argv, "--shared-dir="+shareDir, "--sandbox=none", "--cache=auto", "--announce-submounts", "--xattr",
			"--inode-file-handles=never", "--modcaps="+powerless, "--log-level=warn")
	}
	return append(argv, "-o", "source="+shareDir+",sandbox=chroot,cache=auto,announce_submounts,xattr,log_level=warn,modcaps="+powerless)
}

// descriptorLimit is the most files that the server can hold open.
func descriptorLimit() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(cmp.Or(limit.Max, 1024), 1<<20))
}

// checkStatic refuses a cordon that could not be a machine's only program.
func checkStatic() error {
	if maps := clone.ReadProc("self/maps"); strings.Contains(maps, "/ld-linux") || strings.Contains(maps, "/ld-musl") {
		return fault.New("this cordon is linked dynamically, so it cannot be the init of a virtual machine").
			Hint("build it with CGO_ENABLED=0")
	}
	return nil
}
