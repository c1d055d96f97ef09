package router

import (
	"bufio"
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

// maxHead is how far into a connection the router looks.
const maxHead = 32 << 10

// Host is the name of a box in a project.
func Host(box, project string) string { return Label(box) + "." + Label(project) + ".localhost" }

// Label makes a name one part of a host's.
func Label(name string) string {
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(name))
	return cmp.Or(strings.Trim(name[:min(len(name), 63)], "-"), "x")
}

// wish is what the first bytes of a connection ask for.
type wish struct {
	known  bool // false until there are enough of them
	isHTTP bool
	box    string // a name that Host could have given, or ""
}

func read(head []byte) wish {
	line, _, whole := bytes.Cut(head, []byte("\n"))
	method, _, _ := bytes.Cut(line, []byte(" "))
	notMethod := func(r rune) bool { return r < 'A' || r > 'Z' }
	if bytes.ContainsFunc(method, notMethod) || whole && !bytes.Contains(line, []byte(" HTTP/1.")) {
		return wish{known: true}
	}
	// A head that is too long is read as far as its last whole line.
	if len(head) == maxHead {
		head = append(bytes.Clone(head[:bytes.LastIndexByte(head, '\n')+1]), '\n')
	} else if !bytes.Contains(head, []byte("\n\r\n")) && !bytes.Contains(head, []byte("\n\n")) {
		return wish{}
	}
	want := wish{known: true, isHTTP: true}
	if request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(head))); err == nil {
		host := strings.TrimSuffix(strings.ToLower((&url.URL{Host: request.Host}).Hostname()), ".")
		if strings.Count(host, ".") == 2 && strings.HasSuffix(host, ".localhost") {
			want.box = host
		}
	}
	return want
}
