//go:build linux

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"cordon/internal/audit/ledger"
	"cordon/internal/mockmodel"
)

// webServer is `cordon serve` in the background, and a browser's session with it.
type webServer struct {
	w                   *world
	origin, socket      string
	address             string   // what is dialled
	token, notes, first string   // first is the code that was traded for the token
	seen                []string // the digests of questions
}

func (w *world) webServer(flags ...string) *webServer {
	w.t.Helper()
	stop := w.command("cordon", "serve", "--stop")
	w.t.Cleanup(func() { w.run(stop).ok() })
	started := w.cordon(append([]string{"serve", "--detach", "--json"}, flags...)...).ok()
	var printed struct{ URL, Socket string }
	started.decode(&printed)
	s := &webServer{w: w, socket: printed.Socket, notes: started.stderr}
	s.origin, s.first, _ = strings.Cut(printed.URL, "/#code=")
	if s.address = strings.TrimPrefix(s.origin, "http://"); slices.Contains(flags, "--origin") {
		return s
	}
	s.enter()
	return s
}

// header is the file with the socket's key.
func (s *webServer) header() string { return filepath.Dir(s.socket) + "/header" }

func (s *webServer) enter() {
	s.w.t.Helper()
	var session struct{ Token string }
	s.post("/v1/sessions", `{"code": %q}`, s.first).exits(200).decode(&session)
	s.token = session.Token
}

// send makes a request as the page would, but for the headers, which come as names
// and values. The result's code is the status, and its stderr the reply's headers.
func (s *webServer) send(method, path, body string, headers ...string) result {
	r := result{t: s.w.t, args: slices.Concat([]string{method, path, body[:min(len(body), 300)]}, headers)}
	request, err := http.NewRequest(method, "http://"+s.address+path, strings.NewReader(body))
	if err != nil {
		r.stderr = err.Error()
		return r
	}
	_, host, _ := strings.Cut(s.origin, "://")
	for pair := range slices.Chunk(append([]string{"Origin", s.origin, "Authorization", "Bearer " + s.token}, headers...), 2) {
		if request.Header.Del(pair[0]); pair[1] != "" {
			request.Header.Set(pair[0], pair[1])
		}
	}
	request.Host, request.Close = cmp.Or(request.Header.Get("Host"), host), true
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	reply, err := new(http.Transport).RoundTrip(request.WithContext(ctx))
	if err != nil {
		r.stderr = err.Error()
		return r
	}
	defer reply.Body.Close()
	data, _ := io.ReadAll(reply.Body)
	r.code, r.stdout, r.stderr = reply.StatusCode, string(data), fmt.Sprint(reply.Header)
	return r
}

func (s *webServer) get(path string) result { return s.send(http.MethodGet, path, "") }

func (s *webServer) post(path, format string, args ...any) result {
	return s.send(http.MethodPost, path, fmt.Sprintf(format, args...))
}

type webBox struct {
	ID, Name, Project, State string
	Changes                  int
	Agent                    struct{ State, Detail string }
}

func (s *webServer) boxes() []webBox {
	s.w.t.Helper()
	var list struct{ Boxes []webBox }
	s.get("/v1/boxes").exits(200).decode(&list)
	return list.Boxes
}

// box returns the project's box of that name.
func (s *webServer) box(name string) webBox {
	s.w.t.Helper()
	boxes := s.boxes()
	i := slices.IndexFunc(boxes, func(b webBox) bool { return b.Name == name && b.Project == s.w.project })
	if i < 0 {
		s.w.t.Fatalf("no box %s in %+v", name, boxes)
	}
	return boxes[i]
}

func (b webBox) at(route string) string { return "/v1/boxes/" + b.ID + "/" + route }

func (s *webServer) digest(b webBox) string {
	s.w.t.Helper()
	var diff struct{ Result struct{ Digest string } }
	s.get(b.at("diff")).exits(200).decode(&diff)
	return diff.Result.Digest
}

// question waits for a new one about the subject, and returns its digest.
func (s *webServer) question(subject string) (digest string) {
	s.w.t.Helper()
	eventually(s.w.t, "a question about "+subject, func() bool {
		var list struct {
			Questions []struct{ Digest, Subject string }
		}
		s.get("/v1/questions").exits(200).decode(&list)
		for _, q := range list.Questions {
			if strings.Contains(q.Subject, subject) && !slices.Contains(s.seen, q.Digest) {
				digest = q.Digest
			}
		}
		return digest != ""
	})
	s.seen = append(s.seen, digest)
	return digest
}

// webControl answers 200 to anything, until it is stopped.
func (w *world) webControl(network, address string) (stop func()) {
	l, err := net.Listen(network, address)
	must(w.t, err)
	if network == "unix" {
		must(w.t, os.Chown(address, w.uid, w.gid))
	}
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	go func() { _ = server.Serve(l) }()
	stop = func() {
		// A child that is being forked holds the socket too, and would keep it listening.
		if raw, err := l.(syscall.Conn).SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
		}
		_, _ = l.Close(), server.Close()
	}
	w.t.Cleanup(stop)
	return stop
}

// webModel has the operator's file lead agents to a scripted model.
func (w *world) webModel(more string, steps ...mockmodel.Step) *ownModel {
	m := w.ownModel("anthropic", steps...)
	w.operatorSays(fmt.Sprintf("[agent]\nprovider = 'anthropic'\nmodel = 'scripted'\nbase_url = %q\n%s", m.flags[len(m.flags)-1], more))
	return m
}

// webAudit begins an audit of the default box's project, with these findings.
func (w *world) webAudit(claims ...ledger.Claim) (dir string) {
	dir = filepath.Join(w.state, "audits", filepath.Base(filepath.Dir(w.logDir())))
	_, err := ledger.Create(dir, ledger.Header{Commit: strings.Repeat("4be1", 10), Box: "audit"})
	must(w.t, err)
	store, err := ledger.OpenStore(dir)
	must(w.t, err)
	defer store.Close()
	write := func(e ledger.Entry) string {
		written, err := store.Write(e)
		must(w.t, err)
		return written.ID
	}
	planner := write(ledger.Entry{Start: &ledger.Envelope{Role: ledger.Planner}})
	pass := write(ledger.Entry{Dispatch: planner, Report: &ledger.Report{Verb: ledger.VerbPass, Title: "all", Paths: []string{"."}}})
	auditor := write(ledger.Entry{Start: &ledger.Envelope{Role: ledger.Auditor, Target: pass}})
	for _, c := range claims {
		write(ledger.Entry{Dispatch: auditor, Report: &ledger.Report{Verb: ledger.VerbFinding, Claim: &c}})
	}
	w.webOwns(filepath.Dir(dir))
	return dir
}

// webOwns gives the world's user what the test has written in the state directory.
func (w *world) webOwns(dir string) {
	if w.uid == os.Geteuid() {
		return
	}
	must(w.t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error { return cmp.Or(err, os.Lchown(path, w.uid, w.gid)) }))
}

func webClaim(title, path string, line int, quote string) ledger.Claim {
	return ledger.Claim{Title: title, Severity: ledger.Major, Locator: ledger.Locator{Path: path, Line: line, End: line}, Quote: quote}
}

func webJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}
