package box

import (
	"cordon/internal/journal"
	"cordon/internal/policy"
	"cordon/internal/telemetry"
)

// Spools returns one for each destination of telemetry that the operator has named.
func (b *Box) Spools() (spools []telemetry.Spool) {
	keys := b.Policy.Config.Telemetry
	if keys.File != "" {
		spools = append(spools, telemetry.Spool{State: b.Host.State, Target: string(keys.File)})
	}
	if keys.Endpoint != "" {
		spools = append(spools, telemetry.Spool{State: b.Host.State, Target: string(keys.Endpoint), Headers: string(keys.Headers)})
	}
	return spools
}

// observe has telemetry follow a log, if it is on. None of its failures is a run's.
func (b *Box) observe(log *journal.Log) {
	spools := b.Spools()
	if spools == nil {
		return
	}
	environ, untrusted := b.Host.Environ, append([]string{b.Root}, b.Policy.Write...)
	log.Observe(&telemetry.Collector{Commands: policy.On(b.Policy.Config.Telemetry.Commands), Deliver: func(events []telemetry.Event) {
		for _, s := range spools {
			_ = s.Put(events) // a full spool needs its sender all the more
			_ = s.Wake(environ, untrusted)
		}
	}})
}
