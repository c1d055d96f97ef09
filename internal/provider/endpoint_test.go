package provider

import (
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"cordon/internal/fault"
	"cordon/internal/mockmodel"
	"cordon/internal/secret"
)

func TestBaseURL(t *testing.T) {
	for given, want := range map[string][2]string{
		"":                     {"/v1/messages", "/v1/chat/completions /chat/completions"},
		"/":                    {"/v1/messages", "/v1/chat/completions /chat/completions"},
		"/v1/":                 {"/v1/messages", "/v1/chat/completions"},
		"/v1/v1":               {"/v1/messages", "/v1/chat/completions"},
		"/a%2Fb/v1?v=1#x":      {"/a%2Fb/v1/messages?v=1", "/a%2Fb/v1/chat/completions?v=1"},
		"/v1beta/x":            {"/v1beta/x/v1/messages", "/v1beta/x/chat/completions /v1beta/x/v1/chat/completions"},
		"/v1/messages":         {"/v1/messages", ""},
		"/v1/chat/completions": {"", "/v1/chat/completions"},
	} {
		for i, k := range []Kind{Anthropic, OpenAI} {
			var got []string
			for _, u := range open(t, config(k, "HTTPS://Models.test"+given)).urls {
				got = append(got, u.RequestURI())
			}
			if want[i] != "" {
				equal(t, given, strings.Join(got, " "), want[i])
			}
		}
	}
}

func TestTheReadingThatWorksIsKept(t *testing.T) {
	script := mockmodel.NewScript(step{Calls: []mockmodel.Call{mockmodel.Bash("ls")}}, step{Text: "ok"})
	converse(t, open(t, config(OpenAI, serve(t, http.StripPrefix("/api", script))+"/api")), new(hello()))
	var paths []string
	for _, a := range script.Asked() {
		paths = append(paths, a.Path)
	}
	equal(t, "paths", paths, []string{"/chat/completions", "/v1/chat/completions", "/v1/chat/completions"})
}

// New opens no connection, so these hosts are never reached.
func TestWhichKeyGoesWhere(t *testing.T) {
	const a, o = "ANTHROPIC_API_KEY", "OPENAI_API_KEY"
	with := func(c Config, model string, bindings ...string) Config {
		for _, spec := range bindings {
			b, err := secret.ParseBinding(spec)
			must(t, err)
			c.Bindings = append(c.Bindings, b)
		}
		c.Model = model
		return c
	}
	for _, tc := range []struct {
		cfg  Config
		want string
	}{
		{config("", "", a, " ka\r\n", o, "ko"), "anthropic api.anthropic.com <ka>"},
		{config("", "", o, "ko"), "openai api.openai.com <ko>"},
		{with(config("", "", a, "ka", o, "ko"), "gpt-5"), "openai api.openai.com <ko>"},
		{config("", "https://API.openai.com/v1", a, "ka", o, "ko"), "openai API.openai.com <ko>"},
		{config("", "http://localhost:1"), "openai localhost:1 <>"},
		{config("", "https://m.test", a, "ka"), "cannot tell"},
		{config("", ""), "no key for a model"},
		{config("gemini", ""), "not a provider"},
		{config(OpenAI, "", a, "ka"), "OPENAI_API_KEY is not set"},
		{config(OpenAI, "https://m.test", a, "ka"), "openai m.test <>"},
		{config(OpenAI, "", o, "ko", "OPENAI_BASE_URL", "https://m.test", "ANTHROPIC_BASE_URL", "https://n.test"), "openai m.test <ko>"},
		{config(Anthropic, "https://API.OpenAI.com./v1", a, "ka"), "not a server of the provider anthropic"},
		{config(OpenAI, "", o, "sk-ant-hidden"), "holds a key of the provider anthropic"},
		{config(Anthropic, "", a, "sk-proj-hidden"), "holds a key of the provider openai"},
		{config(OpenAI, "", o, "hidden\nX: y"), "a character that no key has"},
		{config(OpenAI, "http://m.test", o, "hidden"), "without encryption"},
		{config(OpenAI, "http://localhost.m.test", o, "hidden"), "without encryption"},
		{config(OpenAI, "http://m.test"), "openai m.test <>"},
		{config(OpenAI, "http://[::1]:1", o, "ko"), "openai [::1]:1 <ko>"},
		{config(OpenAI, "https://u:hidden@m.test"), "user name or password"},
		{config(OpenAI, "localhost:1/?hidden"), "not an http"},
		{config(OpenAI, "https://m.test", "https_proxy", "socks5://hidden@p.test"), "HTTPS_PROXY is not"},
		{with(config(OpenAI, "http://m.test", o, "ko"), "m", o+"@api.openai.com"), "openai m.test <>"},
		{with(config(OpenAI, "https://x.m.test", o, "ko"), "m", o+"@api.openai.com", o+"@*.m.test"), "openai x.m.test <ko>"},
		{with(config(OpenAI, "https://m.test:8", o, "ko"), "m", o+"@m.test:443"), "openai m.test:8 <>"},
		{with(config(OpenAI, "", o, "ko"), "m", o+"@m.test"), "bound to other hosts"},
		{with(config(OpenAI, "", o, "ko"), "m", a+"@m.test"), "openai api.openai.com <ko>"},
	} {
		var got string
		if c, err := New(tc.cfg); err != nil {
			got = err.Error() + fault.HintOf(err)
		} else {
			got = string(c.Kind()) + " " + c.Host() + " <" + c.Key() + ">"
		}
		if !strings.Contains(got, tc.want) || strings.Contains(got, "hidden") {
			t.Errorf("got %q, want %q", got, tc.want)
		}
	}
	equal(t, "localhost that resolves elsewhere", onlyLoopback("tcp", "192.0.2.1:80", nil) != nil, true)
}

func TestAStoredKeyComesBeforeTheVariable(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "from-the-variable")
	store := secret.NewStore(t.TempDir())
	script := mockmodel.NewScript(step{Text: "a"}, step{Text: "b"})
	cfg := config(OpenAI, serve(t, script))
	cfg.Lookup = store.Lookup
	converse(t, open(t, cfg), new(hello()))
	_, err := store.Set("OPENAI_API_KEY", "from-the-store", true)
	must(t, err)
	converse(t, open(t, cfg), new(hello()))
	equal(t, "keys", script.Asked()[0].Auth+", "+script.Asked()[1].Auth, "Bearer from-the-variable, Bearer from-the-store")
}

func TestNoRedirectIsFollowedAndNoOtherKeyIsSent(t *testing.T) {
	eachKind(t, func(t *testing.T, k Kind) {
		script := mockmodel.NewScript(step{Text: "ok"})
		elsewhere := serve(t, script)
		for _, status := range []int{301, 302, 307, 308} {
			_, retries, err := ask(t, dial(t, k, answering(status, "", "Location", elsewhere+"/v1/messages", "X-Should-Retry", "true")), hello())
			if !errors.Is(err, ErrRejected) || len(retries)+len(script.Asked()) > 0 {
				t.Errorf("%d: %v", status, err)
			}
		}
		converse(t, open(t, config(k, elsewhere, k.other().KeyName(), testKey)), new(hello()))
		equal(t, "key", script.Asked()[0].Auth, "")
	})
}

func TestUpstreamProxyAndCA(t *testing.T) {
	script := mockmodel.NewScript(step{Text: "ok"})
	server := httptest.NewUnstartedServer(script)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	var tunnels atomic.Int32
	proxy := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if tunnels.Add(1); r.Method != http.MethodConnect || r.Host != "example.com:443" || r.Header.Get("Authorization")+r.Header.Get("X-Api-Key") != "" {
			t.Errorf("the proxy got %s %s %v", r.Method, r.Host, r.Header)
		}
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer func() { _ = far.Close() }()
		if near, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
			_, _ = io.Copy(far, near)
		}
	}))
	// The name is that of httptest's certificate. Only the proxy above hears it.
	cfg := config(Anthropic, "https://example.com", "ANTHROPIC_API_KEY", testKey, "HTTPS_PROXY", proxy)
	_, retries, err := ask(t, open(t, cfg), hello())
	if !strings.Contains(fault.HintOf(err), "upstream_ca") || len(retries)+len(script.Asked()) > 0 {
		t.Fatalf("an unknown authority: %v", err)
	}
	cfg.UpstreamCAs = []string{filepath.Join(t.TempDir(), "ca.pem")}
	must(t, os.WriteFile(cfg.UpstreamCAs[0], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	converse(t, open(t, cfg), new(hello()))
	equal(t, "tunnels", tunnels.Load(), 2)
	equal(t, "key", script.Asked()[0].Auth, testKey)
}
