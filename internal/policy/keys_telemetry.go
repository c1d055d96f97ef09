package policy

import (
	"errors"
	"net/url"
)

// TelemetryKeys is the [telemetry] table. With neither a file nor an endpoint,
// there is none.
type TelemetryKeys struct {
	File     Path     `toml:"file" class:"operator" digest:"-" doc:"Write telemetry events to this file, as JSON lines."`
	Endpoint Endpoint `toml:"endpoint" class:"operator" digest:"-" doc:"Send telemetry events to this OTLP/HTTP endpoint, as JSON. Without a path, /v1/traces is added."`
	Headers  Path     `toml:"headers" class:"operator" digest:"-" doc:"A file of headers for that endpoint, one Name: value a line."`
	Commands *bool    `toml:"commands" class:"operator" digest:"-" doc:"Put redacted command lines in telemetry events."`
}

// Endpoint is the URL of an OTLP/HTTP receiver.
type Endpoint string

// UnmarshalText implements encoding.TextUnmarshaler. Its errors leave the URL
// out, since that may hold a password.
func (e *Endpoint) UnmarshalText(b []byte) error {
	u, err := url.Parse(string(b))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return errors.New("an endpoint is an http or https URL, such as http://localhost:4318")
	case u.User != nil || u.RawQuery != "":
		return errors.New("an endpoint has no user, password or query: put credentials in the file that telemetry.headers names")
	case u.Path == "" || u.Path == "/":
		u.Path = "/v1/traces"
	}
	*e = Endpoint(u.String())
	return nil
}
