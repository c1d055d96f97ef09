package secret

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/godbus/dbus/v5"
)

// The names of the freedesktop.org Secret Service.
const (
	serviceName = "org.freedesktop.secrets"
	servicePath = "/org/freedesktop/secrets"
	api         = "org.freedesktop.Secret."
	noObject    = dbus.ObjectPath("/")
)

var errNoKeyring = errors.New("this session has no keyring")

// keyring is a session with the Secret Service.
type keyring struct {
	ctx     context.Context
	bus     *dbus.Conn
	session dbus.ObjectPath
}

// busSecret is the service's Secret struct.
type busSecret struct {
	Session     dbus.ObjectPath
	Parameters  []byte
	Value       []byte
	ContentType string
}

// BusAddress finds the session bus. Unlike the library, it never starts one.
func BusAddress(getenv func(string) string) string {
	if address := getenv("DBUS_SESSION_BUS_ADDRESS"); address != "" && address != "autolaunch:" && address != "disabled:" {
		return address
	}
	if socket := filepath.Join(getenv("XDG_RUNTIME_DIR"), "bus"); filepath.IsAbs(socket) {
		return "unix:path=" + dbus.EscapeBusAddressValue(socket)
	}
	return ""
}

func (s *Store) withKeyring(use func(*keyring) error) error {
	address := BusAddress(s.getenv)
	if address == "" {
		return errNoKeyring
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	bus, err := dbus.Connect(address, dbus.WithContext(ctx))
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return errNoKeyring
	} else if err != nil {
		return err
	}
	defer bus.Close()
	k := &keyring{ctx: ctx, bus: bus}
	// The other algorithm only hides a value from those who watch the bus, and
	// they could as well ask the service for it.
	err = k.call(servicePath, "Service.OpenSession", "plain", dbus.MakeVariant("")).Store(new(dbus.Variant), &k.session)
	if e, ok := errors.AsType[dbus.Error](err); ok && e.Name == "org.freedesktop.DBus.Error.ServiceUnknown" {
		return errNoKeyring
	} else if err == nil {
		err = use(k)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("it did not answer in %v", patience)
	}
	return err
}

func (k *keyring) call(path dbus.ObjectPath, method string, args ...any) *dbus.Call {
	return k.bus.Object(serviceName, path).CallWithContext(k.ctx, api+method, 0, args...)
}

// prompt lets the service ask the user, if it has said that it needs to.
func (k *keyring) prompt(path dbus.ObjectPath) error {
	if path == noObject {
		return nil
	}
	if err := k.bus.AddMatchSignalContext(k.ctx, dbus.WithMatchObjectPath(path), dbus.WithMatchInterface(api+"Prompt")); err != nil {
		return err
	}
	signals := make(chan *dbus.Signal, 8)
	k.bus.Signal(signals)
	defer k.bus.RemoveSignal(signals)
	if err := k.call(path, "Prompt.Prompt", "").Err; err != nil {
		return err
	}
	for s := range signals { // closed with the connection, when time is up
		if s.Path == path && s.Name == api+"Prompt.Completed" && len(s.Body) > 0 {
			if dismissed, _ := s.Body[0].(bool); dismissed {
				return errors.New("it is locked")
			}
			return nil
		}
	}
	return dbus.ErrClosed
}

func (k *keyring) unlock(paths ...dbus.ObjectPath) error {
	var prompt dbus.ObjectPath
	if err := k.call(servicePath, "Service.Unlock", paths).Store(new([]dbus.ObjectPath), &prompt); err != nil {
		return err
	}
	return k.prompt(prompt)
}

func attributes(id string) map[string]string {
	return map[string]string{"application": "cordon", "id": id}
}

// items returns the items that have an id, unlocked.
func (k *keyring) items(id string) ([]dbus.ObjectPath, error) {
	var unlocked, locked []dbus.ObjectPath
	err := k.call(servicePath, "Service.SearchItems", attributes(id)).Store(&unlocked, &locked)
	if err == nil && len(locked) > 0 {
		err = k.unlock(locked...)
	}
	return slices.Concat(unlocked, locked), err
}

func (k *keyring) put(id, name, value string) error {
	var collection, prompt dbus.ObjectPath
	if err := k.call(servicePath, "Service.ReadAlias", "default").Store(&collection); err != nil {
		return err
	}
	if collection == noObject {
		return errNoKeyring
	}
	if err := k.unlock(collection); err != nil {
		return err
	}
	properties := map[string]dbus.Variant{
		api + "Item.Label":      dbus.MakeVariant("cordon: " + name),
		api + "Item.Attributes": dbus.MakeVariant(attributes(id)),
	}
	secret := busSecret{Session: k.session, Value: []byte(value), ContentType: "text/plain"}
	if !utf8.ValidString(value) {
		secret.ContentType = "application/octet-stream"
	}
	if err := k.call(collection, "Collection.CreateItem", properties, secret, false).Store(new(dbus.ObjectPath), &prompt); err != nil {
		return err
	}
	return k.prompt(prompt)
}

func (k *keyring) get(id string) (string, error) {
	items, err := k.items(id)
	if err != nil {
		return "", err
	}
	if len(items) == 0 {
		return "", errors.New("it is no longer there")
	}
	var secret busSecret
	err = k.call(items[0], "Item.GetSecret", k.session).Store(&secret)
	return string(secret.Value), err
}

func (k *keyring) remove(id string) error {
	items, err := k.items(id)
	for _, item := range items {
		var prompt dbus.ObjectPath
		if err == nil {
			err = k.call(item, "Item.Delete").Store(&prompt)
		}
		if err == nil {
			err = k.prompt(prompt)
		}
	}
	return err
}
