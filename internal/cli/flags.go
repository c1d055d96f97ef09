package cli

import (
	"cmp"
	"encoding"
	"strconv"

	"github.com/spf13/pflag"
)

// textFlag is a flag that is read by the same code as its configuration key.
type textFlag struct {
	placeholder string
	set         func(string) error
}

func (f textFlag) Set(s string) error { return f.set(s) }
func (f textFlag) String() string     { return "" }
func (f textFlag) Type() string       { return f.placeholder }

// one is a flag with one value.
func one(value encoding.TextUnmarshaler, placeholder string) pflag.Value {
	return textFlag{placeholder, func(s string) error { return value.UnmarshalText([]byte(s)) }}
}

// many is a flag that may be repeated.
func many[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](list *[]T, placeholder string) pflag.Value {
	return textFlag{placeholder, func(s string) error {
		var value T
		err := P(&value).UnmarshalText([]byte(s))
		*list = append(*list, value)
		return err
	}}
}

// discreet keeps a flag's error for later, because the flag library would repeat
// the argument, and somebody may have typed a key there.
func discreet(flag pflag.Value, kept *error) pflag.Value {
	return textFlag{flag.Type(), func(s string) error {
		*kept = cmp.Or(*kept, flag.Set(s))
		return nil
	}}
}

// toggle adds a boolean flag that can also switch off a key: --rm=false.
func toggle(flags *pflag.FlagSet, value **bool, name, short, usage string) {
	flags.VarPF(textFlag{"bool", func(s string) error {
		on, err := strconv.ParseBool(s)
		*value = &on
		return err
	}}, name, short, usage).NoOptDefVal = "true"
}
