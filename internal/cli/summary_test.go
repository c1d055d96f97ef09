package cli

import (
	"strings"
	"testing"

	"cordon/internal/egress"
)

func TestARefusalNamesThePresetOfItsHost(t *testing.T) {
	for r, end := range map[egress.Refusal]string{
		{Host: "pypi.org", Flag: "--allow pypi.org"}:         "--allow pypi.org, or --allow @pypi for the hosts that go with it too",
		{Host: "pypi.org", Flag: "--allow pypi.org:22"}:      "--allow pypi.org:22",
		{Host: "gitlab.com", Flag: "--allow gitlab.com"}:     "--allow gitlab.com",
		{Host: "example.test", Flag: "--allow example.test"}: "--allow example.test",
	} {
		if got := describeRefusal(r); !strings.HasSuffix(got, end) {
			t.Errorf("%q does not end in %q", got, end)
		}
	}
}
