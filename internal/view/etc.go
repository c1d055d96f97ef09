package view

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"cordon/internal/text"
	"cordon/internal/wire"
)

// etc replaces the files in /etc that describe the host rather than the box.
func (b *builder) etc(v *View) {
	at := slices.IndexFunc(b.entries, func(e Entry) bool { return e.Target == "/etc" })
	if at < 0 {
		return
	}
	files := append(ownEtc(v), wire.File{Path: profileScript, Data: "export PATH=" + text.Shell(v.Path) + "\n"})
	// A user may be known only to a directory service, which a box cannot ask.
	passwd, _ := os.ReadFile("/etc/passwd")
	if fields := findID(string(passwd), b.Host.UID); len(fields) < 7 || fields[5] != b.Host.Home {
		entry := fmt.Sprintf("%s:x:%d:%d::%s:%s\n", b.userName(), b.Host.UID, b.Host.GID, b.Host.Home, b.shell())
		files = append(files, wire.File{Path: "passwd", Data: entry + strings.Replace(string(passwd), strings.Join(fields, ":"), "", 1)})
	}
	if group, _ := os.ReadFile("/etc/group"); findID(string(group), b.Host.GID) == nil {
		files = append(files, wire.File{Path: "group", Data: fmt.Sprintf("%s:x:%d:\n%s", b.userName(), b.Host.GID, group)})
	}
	b.entries[at].Replace = files
}

// profileScript sets PATH again. A login shell's /etc/profile may reset it, and the
// box's home has none of the user's start-up files.
const profileScript = "profile.d/zz-cordon.sh"

// ownEtc returns the files in /etc that describe the box's network.
func ownEtc(v *View) []wire.File {
	return []wire.File{
		{Path: "hostname", Data: v.Hostname + "\n"},
		{Path: "hosts", Data: "127.0.0.1 localhost " + v.Hostname + "\n::1 localhost\n"},
		{Path: "resolv.conf", Data: "nameserver " + resolverHost + "\nsearch .\n"},
		// ssh refuses the files that the host's configuration includes, whose
		// owner is not mapped in the box.
		{Path: "ssh/ssh_config", Data: "GlobalKnownHostsFile " + KnownHostsAt + "\n"},
	}
}

// findID returns the fields of the line of /etc/passwd or /etc/group with an id.
func findID(table string, id int) []string {
	for line := range strings.Lines(table) {
		if fields := strings.Split(line, ":"); len(fields) > 3 && fields[2] == strconv.Itoa(id) {
			return fields
		}
	}
	return nil
}

// Account returns a user's name and home from /etc/passwd, if they are there.
func Account(uid int) (name, home string) {
	passwd, _ := os.ReadFile("/etc/passwd")
	if fields := findID(string(passwd), uid); len(fields) >= 7 {
		return fields[0], fields[5]
	}
	return "", ""
}

func (b *builder) userName() string {
	name, _ := Account(b.Host.UID)
	return cmp.Or(name, b.Host.Getenv("USER"), "user")
}
