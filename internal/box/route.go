package box

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/fault"
	"cordon/internal/policy"
	"cordon/internal/router"
	"cordon/internal/sys/unix"
)

// publishAll serves the box's ports on the host. Those of a warm box also get
// stable addresses.
func (l *liveBox) publishAll() (err error) {
	routed := l.warm && policy.On(l.Policy.Config.Warm.Router)
	var ports, shared []policy.Port
	for _, p := range l.Policy.Published {
		ports = append(ports, p.Port)
		if routed && p.Host == loopback(p.Port) {
			shared = append(shared, p.Port)
		} else {
			err = errors.Join(err, l.gateway.publish(p, l.sandbox))
		}
	}
	if err != nil || !routed {
		return err
	}
	for _, port := range slices.Compact(slices.Sorted(slices.Values(ports))) {
		wantsUnnamed := slices.Contains(shared, port)
		switch err := l.route(port, wantsUnnamed); {
		case errors.Is(err, router.ErrTaken) && wantsUnnamed:
			return fault.New("--publish %d: another box on that port is also called %s in its address", port, router.Label(string(l.Name))).
				Hint("choose a name that differs in a letter or a digit")
		case err != nil && wantsUnnamed:
			return cannotPublish(policy.Publish{Host: loopback(port), Port: port}, err)
		case errors.Is(err, unix.EADDRINUSE):
			l.Notify(fmt.Sprintf("port %d of the box has no stable address, since something else has that port on the host", port))
		case err != nil:
			l.Notify(fmt.Sprintf("port %d of the box has no stable address: %v", port, err))
		}
	}
	return nil
}

func (l *liveBox) route(port policy.Port, wantsUnnamed bool) error {
	dir := filepath.Join(l.Host.State, "routes")
	project, err := l.projectLabel(filepath.Join(dir, "projects"))
	if err != nil {
		return err
	}
	host := router.Host(string(l.Name), project)
	r, err := router.Open(dir, host, uint16(port), wantsUnnamed)
	if err != nil {
		return err
	}
	l.onSettle(func() { _ = r.Close() })
	address := fmt.Sprintf("http://%s:%d", host, port)
	l.addresses = append(l.addresses, address)
	switch {
	case wantsUnnamed && !r.Unnamed:
		l.Notify(fmt.Sprintf("port %d of the box is at %s; %s leads to another box", port, address, r.Addr()))
	case l.Policy.Quiet:
	case r.Unnamed:
		l.Notify(fmt.Sprintf("port %d of the box is published at %s and %s", port, r.Addr(), address))
	default:
		l.Notify(fmt.Sprintf("port %d of the box is also at %s", port, address))
	}
	l.gateway.forward(r, fmt.Sprint("published port ", port), func(ctx context.Context) (net.Conn, error) { return l.sandbox.Dial(ctx, int(port)) })
	return nil
}

// projectLabel is the project's own name if it was the first to ask for it, and
// otherwise that with a part of its hash. Either way it stays the same.
func (p *Project) projectLabel(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	id := filepath.Base(p.boxesDir())
	cut := strings.LastIndexByte(id, '-')
	name := router.Label(filepath.Base(p.Root))
	claim := filepath.Join(dir, name)
	if err := os.Symlink(id, claim); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	if owner, _ := os.Readlink(claim); owner == id {
		return name, nil
	}
	return id[:cut+7], nil
}
