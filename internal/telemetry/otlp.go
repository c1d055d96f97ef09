package telemetry

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// The messages of opentelemetry.proto.trace.v1 that are used, as OTLP spells them
// in JSON: ids in hex, enums as numbers, and 64-bit integers as strings.
type (
	traces struct {
		ResourceSpans []resourceSpans `json:"resourceSpans"`
	}
	resourceSpans struct {
		Resource   resource     `json:"resource"`
		ScopeSpans []scopeSpans `json:"scopeSpans"`
	}
	resource struct {
		Attributes []attribute `json:"attributes"`
	}
	scopeSpans struct {
		Scope scope  `json:"scope"`
		Spans []span `json:"spans"`
	}
	scope struct {
		Name    string `json:"name"`
		Version string `json:"version"`
	}
	span struct {
		TraceID    string      `json:"traceId"`
		SpanID     string      `json:"spanId"`
		Parent     string      `json:"parentSpanId,omitempty"`
		Name       string      `json:"name"`
		Kind       int         `json:"kind"`
		Start      int64       `json:"startTimeUnixNano,string"`
		End        int64       `json:"endTimeUnixNano,string"`
		Attributes []attribute `json:"attributes"`
		Status     status      `json:"status,omitzero"`
	}
	status struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	attribute struct {
		Key   string `json:"key"`
		Value value  `json:"value"`
	}
	value struct {
		String string `json:"stringValue,omitempty"`
		Int    string `json:"intValue,omitempty"`
		Bool   bool   `json:"boolValue,omitempty"`
	}
)

const (
	kindInternal = 1
	statusError  = 2
)

// encodeOTLP returns an ExportTraceServiceRequest with a span for each event.
func encodeOTLP(events []Event) []byte {
	spans := make([]span, len(events))
	for i, e := range events {
		trace := sha256.Sum256([]byte("trace " + cmp.Or(e.Run, e.ID)))
		s := span{
			TraceID: hex.EncodeToString(trace[:16]), SpanID: e.ID, Name: "cordon." + string(e.Name), Kind: kindInternal,
			Start: e.Time.UnixNano(), End: e.Time.Add(time.Duration(e.DurationMS) * time.Millisecond).UnixNano(), Attributes: attributes(e),
		}
		if e.Run != "" && e.Name != Run {
			s.Parent = spanOf(e.Run)
		}
		if e.Outcome != OK {
			s.Status = status{statusError, string(e.Outcome)}
		}
		spans[i] = s
	}
	body, _ := json.Marshal(traces{[]resourceSpans{{
		resource{[]attribute{{"service.name", value{String: "cordon"}}}},
		[]scopeSpans{{scope{"cordon", strconv.Itoa(Version)}, spans}},
	}}}) // it holds nothing that JSON cannot
	return body
}

// attributes has each member of an event that is set, and that a span has no
// field for.
func attributes(e Event) (list []attribute) {
	for field, v := range reflect.ValueOf(e).Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if v.IsZero() || name == "id" || name == "name" || name == "time" || name == "duration_ms" {
			continue
		}
		a := attribute{Key: "cordon." + name}
		switch v = reflect.Indirect(v); v.Kind() {
		case reflect.String:
			a.Value.String = v.String()
		case reflect.Bool:
			a.Value.Bool = true
		default:
			a.Value.Int = strconv.FormatInt(v.Int(), 10)
		}
		list = append(list, a)
	}
	return list
}
