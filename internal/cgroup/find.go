package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/mountinfo"
)

// place is the caller's own cgroup in one hierarchy.
type place struct {
	dir     string
	unified bool // cgroup v2
}

// find returns the caller's cgroup in the hierarchy that has a controller.
// membership is the content of /proc/self/cgroup.
func find(controller, membership string, mounts mountinfo.Table) (place, bool) {
	var unified string
	for line := range strings.SplitSeq(membership, "\n") {
		_, line, _ = strings.Cut(line, ":")
		controllers, path, ok := strings.Cut(line, ":")
		switch {
		case !ok:
		case controllers == "":
			unified = path
		case slices.Contains(strings.Split(controllers, ","), controller):
			dir, ok := locate(path, mounts, func(m mountinfo.Mount) bool {
				return m.Type == "cgroup" && slices.Contains(m.Options, controller)
			})
			return place{dir: dir}, ok
		}
	}
	dir, ok := locate(unified, mounts, func(m mountinfo.Mount) bool { return m.Type == "cgroup2" })
	return place{dir, true}, ok && lists(filepath.Join(dir, "cgroup.controllers"), controller)
}

// OnVersion1 reports whether version 1 has each controller that a Group uses. Then
// no other process in the caller's cgroup stands in a Group's way.
func OnVersion1() bool { return onVersion1(ownMembership()) }

func onVersion1(membership string) bool {
	var bound []string
	for line := range strings.Lines(membership) {
		if fields := strings.SplitN(line, ":", 3); len(fields) == 3 {
			bound = append(bound, strings.Split(fields[1], ",")...)
		}
	}
	return slices.Contains(bound, "memory") && slices.Contains(bound, "cpu") && slices.Contains(bound, "pids")
}

// locate turns a cgroup's path into a directory.
func locate(path string, mounts mountinfo.Table, fits func(mountinfo.Mount) bool) (string, bool) {
	for _, m := range slices.Backward(mounts) {
		if !fits(m) || slices.Contains(strings.Split(path, "/"), "..") {
			continue
		}
		if rel, err := filepath.Rel(m.Root, path); err == nil && filepath.IsLocal(rel) {
			return filepath.Join(m.Point, rel), true
		}
	}
	return "", false
}

// lists reports whether a file of words holds word.
func lists(file, word string) bool {
	return slices.Contains(strings.Fields(read(file)), word)
}

// read returns a control file's content, or "" if it cannot be read.
func read(file string) string {
	data, _ := os.ReadFile(file)
	return strings.TrimSpace(string(data))
}

func write(file, value string) error {
	f, err := os.OpenFile(file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(value)
	return err
}
