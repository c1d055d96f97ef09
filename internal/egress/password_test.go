package egress

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
)

func TestAProxyWithAPasswordServesOnlyThoseWhoKnowIt(t *testing.T) {
	r := newRigWith(t, Config{Password: "sesame"}, "a.example", serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.Header)
	}))
	basic := func(pair string) string {
		return "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) + "\r\n"
	}
	const request = "%s HTTP/1.1\r\nHost: a.example\r\n%s\r\n"
	for _, line := range []string{"GET http://a.example/", "CONNECT a.example:80", "GET /"} {
		for _, header := range []string{"", basic("box:"), basic("box:sesam"), basic("other:sesame"), "Proxy-Authorization: sesame\r\n"} {
			got := r.client().send(request, line, header).want(http.StatusProxyAuthRequired)
			contains(t, got.header.Get("Proxy-Authenticate"), "Basic")
		}
	}
	r.wantOutside("", "")
	equal(t, "records", len(r.log()), 0)

	c := r.client()
	equal(t, "what the server got", c.send(request, "GET http://a.example/", basic("box:sesame")).body(200), "map[]")
	c.send(request, "GET http://b.example/", basic("box:sesame")).body(403)
	c.get("http://a.example/").want(http.StatusProxyAuthRequired)
	r.client().send(request, "CONNECT a.example:80", basic("box:sesame")).want(200)
}
