package wire

const (
	// ContainerArg is the first argument of a container's first process.
	ContainerArg = "cordon-container"
	// ContainerTasks is how many of a container's tasks are that process's threads.
	ContainerTasks = 16
	// Canary is a file in every box that anyone may read, but for Landlock.
	Canary = OwnDir + "/canary"
)
