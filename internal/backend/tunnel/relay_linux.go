package tunnel

import (
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"cordon/internal/backend"
	"cordon/internal/backend/tunnel/mux"
	"cordon/internal/farterm"
	"cordon/internal/wire"
)

// passIn hands the supervisor's messages to the guest.
func (s *steward) passIn() {
	for {
		e, err := s.messages.receive()
		if err != nil {
			s.link.Fail(err)
			return
		}
		m := e.Message
		var files []*os.File
		switch {
		case m.Setup != nil:
			s.with(func(g backend.Guest) { files = g.Prepare(m.Setup) })
			s.resolves.Store(m.Setup.Resolver != "")
		case m.Spawn != nil:
			if files, err = s.openPipes(m.Spawn, e.Channels); err != nil {
				_ = s.messages.send(failure(m.Run, err))
				continue
			}
			s.settleTerminal(m.Run)
		}
		_ = s.guest.Conn().Send(m, files...) // passOut tells of a guest that has gone
		if m.Spawn != nil {
			wire.CloseAll(files)
		}
	}
}

func failure(run int64, err error) envelope {
	return envelope{Message: wire.Message{Run: run, Failed: &wire.Failed{Cause: err.Error()}}}
}

// passOut hands the guest's messages to the supervisor, and then its end.
func (s *steward) passOut() {
	defer s.link.Fixed(messageChannel).CloseWrite() //nolint:errcheck // it is never closed
	hashing := make(chan struct{}, maxOpenCalls)
	for first := true; ; first = false {
		m, files, err := s.guest.Conn().Receive()
		if err != nil {
			return
		}
		e := envelope{Message: m}
		var twins backend.Arrived // of a guest that is behind a tunnel itself
		if relay, ok := s.guest.Conn().Carrier().(backend.Relay); ok {
			twins = relay.Arrived()
		}
		e.SHA256 = twins.SHA256
		switch one := len(files) == 1; {
		case first && m.Ready != nil && twins.Sockets != nil:
			s.measure(&e)
			e.Channels, err = s.passSockets(*twins.Sockets)
		case twins.Conn != nil:
			e.Channels = s.relay(twins.Conn)
		case first && m.Ready != nil:
			s.measure(&e)
			e.Channels, err = s.openSockets(files)
		case first && m.Failed != nil:
			s.with(func(g backend.Guest) { e.Trouble = troubleOf(g.Explain(m.Failed)) })
		case m.Found != nil && one:
			hashing <- struct{}{}
			s.apart(func() {
				defer func() { <-hashing }()
				e.SHA256 = s.hashes.of(files[0])
				_, _ = files[0].Close(), s.messages.send(e)
			})
			continue
		case m.Terminal != nil && one:
			e.Channels, err = s.openTerminal(m.Run, files[0])
		case (m.Connection != nil || m.Dialed != nil) && one:
			e.Channels = s.openConnection(files[0])
		}
		if wire.CloseAll(files); err != nil {
			e = failure(m.Run, err)
		}
		if s.messages.send(e) != nil {
			return
		}
	}
}

func (s *steward) measure(e *envelope) {
	s.with(func(g backend.Guest) {
		layers, err := g.Measure(e.Message.Ready)
		for _, name := range slices.Sorted(maps.Keys(layers)) {
			e.Layers = append(e.Layers, layer{name, layers[name]})
		}
		e.Trouble = troubleOf(err)
	})
}

// openPipes returns the command's ends of new pipes, one for each channel.
func (s *steward) openPipes(spawn *wire.Spawn, ids []int64) (theirs []*os.File, failed error) {
	for i, id := range ids {
		if i > 0 && id == ids[i-1] && failed == nil {
			theirs = append(theirs, theirs[i-1])
			continue
		}
		channel, err := s.link.Claim(id)
		if err != nil {
			failed = errors.Join(failed, err)
			continue
		}
		r, w, err := os.Pipe()
		switch {
		case err != nil:
			failed, _ = errors.Join(failed, err), channel.Close()
		case i == 0 && !spawn.OnTerminal[0]:
			theirs = append(theirs, r)
			go feedInput(channel, w)
		default:
			theirs = append(theirs, w)
			go sendOutput(channel, r)
		}
	}
	if failed != nil {
		wire.CloseAll(theirs)
	}
	return theirs, failed
}

// sendOutput closes from only when the near side has closed its twin, upon which
// a command that still writes gets SIGPIPE or SIGHUP.
func sendOutput(to *mux.Channel, from *os.File) {
	go func() {
		_ = sendFile(to, from)
		_ = to.CloseWrite()
	}()
	<-to.Ended()
	_, _ = from.Close(), to.Close()
}

func (s *steward) openTerminal(run int64, file *os.File) ([]int64, error) {
	master, err := duplicate(file)
	if err != nil {
		return nil, err
	}
	channel, err := s.link.Open()
	if err != nil {
		return nil, errors.Join(err, master.Close())
	}
	s.terminals.Store(run, channel)
	go func() {
		sendOutput(channel, master)
		s.terminals.CompareAndDelete(run, channel)
	}()
	var keys io.Writer = master // a stand-in takes the records as they are
	if info, err := master.Stat(); err != nil || info.Mode().Type() != os.ModeSocket {
		keys = farterm.NewMaster(master)
	}
	s.apart(func() {
		_ = channel.PassOn(keys)
		_ = channel.Close()
	})
	return []int64{channel.ID()}, nil
}

// settleTerminal waits for the size and the modes that the command is to start with.
func (s *steward) settleTerminal(run int64) {
	found, _ := s.terminals.LoadAndDelete(run)
	if channel, ok := found.(*mux.Channel); ok {
		usualPatience().flushOne(inAHurry(), channel)
	}
}
