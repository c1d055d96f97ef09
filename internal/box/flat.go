package box

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cordon/internal/backend"
	"cordon/internal/fault"
	"cordon/internal/fsx"
	"cordon/internal/inside"
	"cordon/internal/sys/unix"
	"cordon/internal/view"
)

const (
	// flatDirs, in the state, has a folder for each live box with a flat view.
	// It holds own/ and tmp/, and is locked while it is in use.
	flatDirs = "flat"
	// shutFile lies beside those two, and is not granted; see inFlatView.
	shutFile = view.ShutFile
	// maxFlatPath keeps a socket's path within the 104 bytes that macOS allows:
	// cordon's own, and one of 39 bytes that a program makes in TMPDIR.
	maxFlatPath = 59
	// awayPrefix begins the folder's name in /tmp, where the state's path will not do.
	awayPrefix = "cordon-flat-"
)

// flat says where the box finds things if its backend has no mounts, and is nil otherwise.
func (b *Box) flat() *view.Flat {
	if f := b.features(); f.Has(backend.Mounts) || !f.Has(backend.Walls) {
		return nil
	}
	if b.Policy.Backend.Far() {
		a, _ := b.account() // a run has said if it is damaged
		return a.Flat(lowersOf(b.layers(""))...)
	}
	_, dir := b.flatDir()
	return &view.Flat{Own: dir + "/own", Tmp: dir + "/tmp", Home: filepath.Join(b.data, "home"), Copies: copiesOf(b.layers(""))}
}

// flat is that of the box, but for an errand, which works in another's copies.
func (w *workspace) flat() *view.Flat {
	if w.far != nil {
		return w.far.account.Flat(lowersOf(w.layers)...)
	}
	f := w.Box.flat()
	if f != nil {
		f.Copies = copiesOf(w.layers)
	}
	return f
}

// flatDir returns the box's name among the flatDirs, and its folder. They are the
// same, unless that path is too long or would need quoting; then the name is a link.
func (b *Box) flatDir() (name, dir string) {
	sum := sha256.Sum256([]byte(b.data))
	id := hex.EncodeToString(sum[:6])
	name = filepath.Join(b.Host.State, flatDirs, id)
	odd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("/._-", r)
	}
	if len(name) <= maxFlatPath && !strings.ContainsFunc(name, odd) {
		return name, name
	}
	return name, awayDir(id)
}

func awayDir(id string) string { return filepath.Join(resolve("/tmp"), awayPrefix+id) }

// furnish makes the files and folders of a flat view, and returns what removes them.
func (w *workspace) furnish(v *view.View) (unfurnish func(), err error) {
	if v.Flat == nil || w.far != nil {
		return func() {}, nil
	}
	name, dir := w.flatDir()
	lock, err := w.claimFlatDir(name, dir)
	if err != nil {
		return nil, fault.New("cannot make the box's own folder: %w", err).
			Hint("it goes in the state directory if that has a short, plain path, and in /tmp otherwise; set XDG_STATE_HOME to such a path")
	}
	unfurnish = func() {
		w.unlinkInHome()
		w.removeFlatDir(name)
		_ = lock.Close()
	}
	own := v.Flat.Own
	program := v.Flat.Inside(view.BinDir + "/cordon")
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, shutFile), nil, 0o400), os.Mkdir(v.Flat.Tmp, 0o700), os.MkdirAll(filepath.Dir(v.Flat.Inside(view.ChannelAt)), 0o700),
		os.Mkdir(filepath.Dir(program), 0o700), os.Symlink(w.Host.Self, program), w.linkInHome(v.InHome))
	for _, f := range v.Files { // no box has had this folder yet
		path := filepath.Join(own, f.Path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(f.Data), 0o400))
	}
	if err != nil {
		unfurnish()
		return nil, err
	}
	return unfurnish, nil
}

// claimFlatDir makes an empty folder and locks it. It first removes those whose
// supervisor was killed.
func (b *Box) claimFlatDir(name, dir string) (*os.File, error) {
	unlock, err := b.sweepFlatDirs()
	if err != nil {
		return nil, err
	}
	defer unlock()
	if name != dir {
		if err := os.Symlink(dir, name); err != nil {
			return nil, err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil { // in /tmp, it may be another user's
		return nil, err
	}
	lock, err := os.Open(dir)
	if err == nil && !tryLock(lock, unix.LOCK_EX) {
		return nil, errors.Join(ErrBusy, lock.Close())
	}
	return lock, err
}

// sweepFlatDirs removes the folders that nobody holds. Until unlock, no other
// process makes or sweeps one.
func (b *Box) sweepFlatDirs() (unlock func(), err error) {
	parent := filepath.Join(b.Host.State, flatDirs)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	all, err := fsx.Lock(parent, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	ids, _ := all.Readdirnames(-1)
	for _, id := range ids {
		name := filepath.Join(parent, id)
		f, err := os.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
		if errors.Is(err, os.ErrNotExist) || err == nil && tryLock(f, unix.LOCK_EX) {
			b.removeFlatDir(name)
		}
		_ = f.Close()
	}
	return func() { _ = all.Close() }, nil
}

// clearAbandonedFlatDirs is the sweep alone, where there has ever been a flat view.
func (b *Box) clearAbandonedFlatDirs() {
	if _, err := os.Lstat(filepath.Join(b.Host.State, flatDirs)); err != nil {
		return
	}
	if unlock, err := b.sweepFlatDirs(); err == nil {
		unlock()
	}
}

// removeFlatDir leaves what it cannot remove for the next sweep.
func (b *Box) removeFlatDir(name string) {
	away := awayDir(filepath.Base(name))
	if info, err := os.Lstat(away); err == nil && info.IsDir() && ownerOf(info) == b.Host.UID && fsx.RemoveAll(away) != nil {
		return
	}
	_ = fsx.RemoveAll(name)
}

// checkFlat refuses what only a mount could put in its place.
func (b *Box) checkFlat() error {
	p := b.Policy
	for _, e := range p.Exposed {
		if e.Path != "" {
			return b.need(backend.Mounts, "--expose "+e.Name+"="+string(e.Path))
		}
	}
	if len(p.HostSockets) > 0 {
		return b.need(backend.Mounts, "--host-socket (network.host_socket)")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Config.Volumes)) {
		if at := p.VolumePath(name); !view.Within(at, b.Host.Home) || view.Within(at, b.Root) {
			return b.need(backend.Mounts, "volume "+name+", which is not in the box's home")
		}
	}
	return nil
}

// flatAddresses spells the sockets of a Setup for a flat view.
func flatAddresses(f *view.Flat, listen []string) (addresses []string) {
	for _, address := range listen {
		if f != nil && address == inside.Address {
			address = view.ChannelAt
		}
		addresses = append(addresses, f.Inside(address))
	}
	return addresses
}
