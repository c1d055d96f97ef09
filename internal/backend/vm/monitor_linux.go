package vm

import (
	"encoding/json"
	"fmt"
	"io"
)

// hardware is a machine as QEMU's monitor describes it.
type hardware struct {
	size
	running, kvm bool
	networkCards int
}

// readHardware speaks QMP. It comes before anything untrusted has run.
func readHardware(monitor io.ReadWriter) (hardware, error) {
	var (
		status struct{ Running bool }
		kvm    struct{ Enabled bool }
		memory struct {
			Bytes int64 `json:"base-memory"`
		}
		cpus  []struct{}
		buses []pciBus
	)
	answers := json.NewDecoder(io.LimitReader(monitor, 1<<20))
	for _, q := range []struct {
		command string
		into    any
	}{
		{"qmp_capabilities", &struct{}{}}, {"query-status", &status}, {"query-kvm", &kvm},
		{"query-memory-size-summary", &memory}, {"query-cpus-fast", &cpus}, {"query-pci", &buses},
	} {
		_, err := fmt.Fprintf(monitor, "{\"execute\": %q}\n", q.command)
		if err == nil {
			err = readAnswer(answers, q.into)
		}
		if err != nil {
			return hardware{}, fmt.Errorf("asking QEMU's monitor for %s: %w", q.command, err)
		}
	}
	h := hardware{size: size{memory.Bytes, len(cpus)}, running: status.Running, kvm: kvm.Enabled}
	for _, bus := range buses {
		h.networkCards += bus.networkCards()
	}
	return h, nil
}

// pciBus is where cards are looked for. query-rx-filter would list only virtio's.
type pciBus struct {
	Devices []struct {
		Info   struct{ Class int } `json:"class_info"`
		Bridge pciBus              `json:"pci_bridge"`
	}
}

func (b pciBus) networkCards() (n int) {
	const network = 0x02 // a base class
	for _, d := range b.Devices {
		if n += d.Bridge.networkCards(); d.Info.Class>>8 == network {
			n++
		}
	}
	return n
}

// readAnswer passes over the greeting and events.
func readAnswer(answers *json.Decoder, into any) error {
	for {
		var a struct {
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		switch err := answers.Decode(&a); {
		case err != nil:
			return err
		case a.Error != nil:
			return fmt.Errorf("%.200q", a.Error.Desc)
		case a.Return != nil:
			return json.Unmarshal(a.Return, into)
		}
	}
}
