package vm

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cordon/internal/testenv"
	"cordon/internal/view"
	"cordon/internal/wire"
)

func init() { testenv.Seed(200) }

func TestTheJailShowsNothingBesideTheShareButPrograms(t *testing.T) {
	mount := rapid.Custom(func(t *rapid.T) wire.Mount {
		target := rapid.SampledFrom([]string{"/usr", "/usr/src/p", "/lib", "/etc", "/home/u", "/home/u/p", "/tmp", cpuDir}).Draw(t, "target")
		kind := rapid.SampledFrom([]wire.Kind{wire.Bind, wire.Overlay, wire.Public, wire.Scratch, wire.Text, wire.Mask, wire.Pin}).Draw(t, "kind")
		return wire.Mount{Kind: kind, Target: target, Source: target, Writable: rapid.Bool().Draw(t, "writable")}
	})
	rapid.Check(t, func(t *rapid.T) {
		whole := rapid.SliceOf(mount).Draw(t, "view")
		own := len(jailMounts(nil))
		for _, m := range jailMounts(whole)[own:] {
			program := m.Kind == wire.Bind && !m.Writable && (m.Target == "/usr" || m.Target == "/lib")
			if !view.Within(m.Target, shareDir) && m.Kind != wire.Mask && !program || view.Within(m.Target, shareDir+"/sys") {
				t.Fatalf("the jail has %+v", m)
			}
		}
		for _, m := range machineMounts(whole) {
			if m.Kind == wire.Bind && m.Source != shareDir+m.Target && m.Target != cpuDir {
				t.Fatalf("the machine has %+v", m)
			}
		}
	})
}

func TestTheConsoleIsShownAsAFewLinesOfText(t *testing.T) {
	var c console
	for i := range 5000 {
		fmt.Fprintf(&c, "line %d\r\n", i)
	}
	fmt.Fprint(&c, "\x1b]0;title\a", strings.Repeat("x", 999), "\nKernel panic - the cause\nCall Trace:\n")
	got := c.lastLines()
	if strings.ContainsAny(got, "\x1b\a\r") || len(got) > 1000 || !strings.Contains(got, "line 4999") || !strings.HasSuffix(got, "the cause") {
		t.Errorf("got %q", got)
	}
}

const sampleMonitor = `{"QMP": {}} {"return": {}} {"event": "RTC_CHANGE"} {"return": {"running": true}}
{"return": {"enabled": false, "present": true}} {"return": {"base-memory": 1024}} {"return": [{}, {}]} 
{"return": [{"devices": [{"class_info": {"class": 1540}, "pci_bridge": {"devices": [{"class_info": {"class": 512}}]}}]}]}`

func monitorThatSays(answers string) io.ReadWriter {
	return struct {
		io.Reader
		io.Writer
	}{strings.NewReader(answers), io.Discard}
}

func TestTheMonitorDescribesTheMachine(t *testing.T) {
	want := hardware{size: size{1024, 2}, running: true, networkCards: 1}
	if got, err := readHardware(monitorThatSays(sampleMonitor)); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestQEMUsMonitorShowsAnyNetworkCard(t *testing.T) {
	b := thisBoard()
	board, _, _ := strings.Cut(b.machine[1], ",")
	for device, want := range map[string]int{"virtio-serial-pci": 0, "e1000,romfile=": 1} {
		qemu := exec.CommandContext(t.Context(), testenv.Program(t, b.qemu), "-S", "-machine", board, "-nodefaults", "-display", "none", "-qmp", "stdio", "-device", device)
		in, _ := qemu.StdinPipe()
		out, _ := qemu.StdoutPipe()
		if err := qemu.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = qemu.Wait() })
		if got, err := readHardware(struct {
			io.Reader
			io.Writer
		}{out, in}); err != nil || got.networkCards != want {
			t.Errorf("with %s: %+v, %v", device, got, err)
		}
	}
}

func FuzzMonitor(f *testing.F) {
	f.Add(sampleMonitor)
	f.Add(`{"error": {"desc": "\u001b[2J"}}`)
	f.Fuzz(func(t *testing.T, answers string) {
		if _, err := readHardware(monitorThatSays(answers)); err != nil && strings.ContainsAny(err.Error(), "\x1b\r\n") {
			t.Errorf("%q is not plain text", err)
		}
	})
}
