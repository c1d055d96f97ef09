//go:build !linux

package watch

// Without inotify, a Watcher only walks.

func watchLimit() int { return 0 }

func (w *Watcher) subscribe() { w.blind = "this system has no inotify" }

func (*Watcher) watch(string) {}

func (*Watcher) read() {}
