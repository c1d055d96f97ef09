// Command cordon runs a coding agent in a box, and holds its changes for review.
package main

import (
	"os"

	"cordon/internal/backend/container"
	"cordon/internal/backend/kubernetes"
	"cordon/internal/cli"
	_ "cordon/internal/guest" // takes over, before main, in a process that is a box's PID 1
	_ "cordon/internal/stack" // grows the main stack while that is cheap
)

func main() {
	container.Steward()
	kubernetes.InPod()
	os.Exit(cli.Main(os.Args[1:]))
}
