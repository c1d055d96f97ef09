package testcount

import "testing"

func TestATestTargetThatRunsNothingIsHollow(t *testing.T) {
	for output, want := range map[string]bool{
		"make: 'test' is up to date.\n":                                     true,
		"make: Nothing to be done for `check'.\n":                           true,
		"\n> test\n> exit 0\n":                                              true,
		"> a@1.0.0 test:unit /src/a\n> echo \"no tests\" && exit 0\n":       true,
		"> a@1.0.0 pretest\n> tsc\n> a@1.0.0 test\n> true\n":                true,
		"make: 'build' is up to date.\n":                                    false,
		"make[1]: Nothing to be done for 'check'.\n":                        false,
		"> lint\n> exit 0\n":                                                false,
		"> test\n> node own.js\n":                                           false,
		"> test\n> echo start; ./own\n":                                     false,
		"> a@1.0.0 test\n> exit 0\n> b@1.0.0 test\n> ava\n":                 false,
		"> test\n> true\n> posttest\n> ./own\nTAP version 13\nok 1\n1..1\n": false,
	} {
		if got := readAll(output).Hollow([]string{"sh", "all"}); got != want {
			t.Errorf("%q: hollow is %t", output, got)
		}
	}
}
