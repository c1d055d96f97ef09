package policy

import (
	"reflect"
	"slices"
)

// keepEdits gives p, which was merged anew, each field that a caller has changed
// in its copy of an earlier result. So a narrowed policy stays narrowed. The
// variables and paths that the new layer has brought are kept too; a Network that
// was replaced gains nothing.
func (p *Policy) keepEdits(edited *Policy) {
	was := edited.merged
	if was == nil {
		return
	}
	now := *p
	keepChanged(reflect.ValueOf(p).Elem(), reflect.ValueOf(was).Elem(), reflect.ValueOf(edited).Elem())
	p.Env, p.Read, p.Hide = withNews(was.Env, edited.Env, now.Env), withNews(was.Read, edited.Read, now.Read), withNews(was.Hide, edited.Hide, now.Hide)
}

func keepChanged(to, was, edited reflect.Value) {
	for i := range to.NumField() {
		field := to.Field(i)
		switch {
		case !field.CanSet() || reflect.DeepEqual(was.Field(i).Interface(), edited.Field(i).Interface()):
		case field.Kind() == reflect.Struct && allExported(field.Type()):
			keepChanged(field, was.Field(i), edited.Field(i))
		default:
			field.Set(edited.Field(i))
		}
	}
}

func allExported(t reflect.Type) bool {
	return !slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return !f.IsExported() })
}

// withNews returns edited, after whatever now has and was has not.
func withNews[T comparable](was, edited, now []T) []T {
	if slices.Equal(was, edited) {
		return now
	}
	return append(slices.DeleteFunc(slices.Clone(now), func(v T) bool { return slices.Contains(was, v) }), edited...)
}
