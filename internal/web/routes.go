package web

import (
	"embed"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"cordon/internal/fault"
	"cordon/internal/journal"
)

// maxBody bounds a request. It has room for the longest prompt, as JSON spells it.
const maxBody = 8 << 20

// api has the routes that both a program and the page may use.
func (s *Server) api() *http.ServeMux {
	const aBox = "/v1/boxes/{project}/{box}"
	mux := http.NewServeMux()
	mux.Handle("GET /v1/boxes", answer(s.listBoxes))
	mux.Handle("GET /v1/questions", answer(s.listQuestions))
	mux.Handle("POST /v1/agents", accept(s.promptAgent))
	mux.Handle("GET "+aBox+"/log", answer(s.readLog))
	mux.Handle("GET "+aBox+"/diff", answer(s.diff))
	mux.Handle("GET "+aBox+"/status", answer(s.status))
	mux.Handle("POST "+aBox+"/check", accept(s.check))
	mux.Handle("POST "+aBox+"/apply", accept(s.apply))
	mux.Handle("POST "+aBox+"/discard", accept(s.discard))
	mux.Handle("POST "+aBox+"/answer", accept(s.answerQuestion))
	mux.Handle("DELETE "+aBox+"/agent", answer(s.stopAgent))
	mux.Handle("GET /v1/projects/{project}/audit", answer(s.readAudit))
	mux.Handle("POST /v1/projects/{project}/triage", accept(s.triage))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, notFound("version 1 of the API has no %s %.200s", r.Method, r.URL.Path))
	})
	return mux
}

type linkJSON struct {
	URL string `json:"url,omitempty"`
}

// forPrograms serves the Unix socket.
func (s *Server) forPrograms() http.Handler {
	mux := s.api()
	mux.Handle("POST /v1/links", answer(func(*http.Request) (link linkJSON, _ error) {
		if s.port != nil {
			link.URL = s.door.invite(time.Now())
		}
		return link, nil
	}))
	mux.HandleFunc("DELETE /v1/server", func(w http.ResponseWriter, _ *http.Request) {
		send(w, http.StatusOK, struct{}{})
		_ = http.NewResponseController(w).Flush() // the end closes this connection too
		s.end()
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.admit(r); err != nil {
			w.Header().Set("Connection", "close")
			refuse(w, err)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

type codeJSON struct {
	Code string `json:"code"`
}

type sessionJSON struct {
	Token string `json:"token"`
}

// contentPolicy allows the page's own files and API. Trusted Types, with no policy
// to make one, leaves a script no way to turn text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// forBrowsers serves the TCP port.
func (s *Server) forBrowsers() http.Handler {
	const again = "run `cordon serve` again for a new link"
	api := s.api()
	enter := accept(func(_ *http.Request, in codeJSON) (sessionJSON, error) {
		if token, ok := s.door.enter(in.Code, time.Now()); ok {
			return sessionJSON{token}, nil
		}
		return sessionJSON{}, statusError{http.StatusUnauthorized, fault.New("this link has been used, or has expired").Hint(again)}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin") // under no-referrer, Origin may be "null"
		h.Set("Cache-Control", "no-store")
		switch err := s.door.screen(r); {
		case err != nil:
			refuse(w, statusError{http.StatusForbidden, err})
		case r.Method == http.MethodGet && !strings.HasPrefix(r.URL.Path, "/v1/"):
			serveAsset(w, r)
		case r.Method == http.MethodPost && r.URL.Path == "/v1/sessions":
			r.Body = http.MaxBytesReader(w, r.Body, 1<<10)
			enter.ServeHTTP(w, r)
		case !s.door.knows(r):
			refuse(w, statusError{http.StatusUnauthorized, fault.New("this tab has no session").Hint(again)})
		default:
			api.ServeHTTP(w, r)
		}
	})
}

//go:embed assets
var assets embed.FS

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path
	if name == "/" {
		name = "/index.html"
	}
	data, err := assets.ReadFile("assets" + name)
	if err != nil {
		refuse(w, notFound("there is no %.200s", name))
		return
	}
	// Package mime would let the machine's own tables overrule these.
	kinds := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
	w.Header().Set("Content-Type", kinds[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(data)
}

// answer serves what handle returns as JSON.
func answer[Out any](handle func(*http.Request) (Out, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if out, err := handle(r); err != nil {
			refuse(w, err)
		} else {
			send(w, http.StatusOK, out)
		}
	})
}

// accept is answer for a request with a body, which may have no unknown field. No body is as {}.
func accept[In, Out any](handle func(*http.Request, In) (Out, error)) http.Handler {
	return answer(func(r *http.Request) (out Out, err error) {
		var in In
		body := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxBody))
		body.DisallowUnknownFields()
		if err := body.Decode(&in); err != nil && !errors.Is(err, io.EOF) {
			return out, fault.Usage("the body is not the JSON object that this route takes: %w", err)
		}
		if _, err := body.Token(); !errors.Is(err, io.EOF) {
			return out, fault.Usage("the body goes on after its JSON object")
		}
		return handle(r, in)
	})
}

// statusError has an HTTP status. Without one, bad usage is 400 and the rest 409.
type statusError struct {
	status int
	error
}

func (e statusError) Unwrap() error { return e.error }

func notFound(format string, args ...any) error {
	return statusError{http.StatusNotFound, fault.New(format, args...)}
}

type errorJSON struct {
	Error string `json:"error"`
	Hint  string `json:"hint,omitempty"`
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusConflict
	if e, ok := errors.AsType[statusError](err); ok {
		status = e.status
	} else if fault.IsUsage(err) {
		status = http.StatusBadRequest
	}
	send(w, status, errorJSON{err.Error(), fault.HintOf(err)})
}

// send writes nothing that a terminal would act on, since curl prints it.
func send(w http.ResponseWriter, status int, value any) {
	data, err := json.Marshal(value)
	if err != nil {
		refuse(w, statusError{http.StatusInternalServerError, err})
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(journal.AppendInert(nil, data), '\n'))
}
