//go:build linux

package e2e

import (
	"fmt"
	"testing"
)

func TestAPausedBoxWritesNothingOnceItsKeeperIsKilled(t *testing.T) {
	eachUser(t, func(t *testing.T, w *world) {
		w.gitInit()
		keeper := w.warm()
		// The signing program runs in the middle of the apply.
		size := "wc -c < " + w.logDir() + "/changes/upper/grows"
		w.write(w.home+"/sign", fmt.Sprintf("#!/bin/sh\n%s > ~/size; kill -9 %d; exit 1\n", size, keeper))
		w.host("git config gpg.program ~/sign").ok()
		w.box("exec 3> grows; while :; do echo >&3; done &").ok()
		w.cordon("apply", "--commit", "-S", "-m", "work").exits(1)
		eventually(t, "the keeper's end", func() bool { return !isRunning(keeper) })
		w.cordon("down").ok()
		w.host(size).ok().prints(w.read(w.home + "/size"))
	})
}
