package policy

import (
	"reflect"
	"slices"
	"testing"
)

func TestEveryKeyIsClassifiedAndDescribed(t *testing.T) {
	for _, key := range Declared() {
		kind := key.Type.Kind()
		listOrSwitch := kind == reflect.Slice || key.Type == reflect.TypeFor[*bool]()
		fits := false
		switch Class(key.Tag.Get("class")) {
		case Grant, Restrict:
			fits = listOrSwitch
		case Most, Least:
			fits = key.Type.ConvertibleTo(reflect.TypeFor[float64]())
		case Scale:
			fits = key.Type.Implements(reflect.TypeFor[scale]()) && key.Default() != ""
		case Choice, Operator:
			fits = true
		case Named:
			fits = kind == reflect.Map
		case Rules:
			fits = key.Name == "rule"
		}
		if !fits {
			t.Errorf("%s needs a class tag that fits its type: see Class", key.Name)
		}
		if kind == reflect.Bool {
			t.Errorf("%s must be a *bool, so that a later layer can switch it off", key.Name)
		}
		if key.Doc() == "" {
			t.Errorf("%s needs a doc tag", key.Name)
		}
		if with := key.Tag.Get("with"); with != "" && !slices.Contains(Keys(), with) {
			t.Errorf("%s goes with %s, which is no key", key.Name, with)
		}
		if key.Default() != "" && key.read(key.Default()).IsZero() {
			t.Errorf("the default of %s says nothing", key.Name)
		}
	}
}
