package policy

// RunKeys is the [run] table.
type RunKeys struct {
	Box             BoxName     `toml:"box" class:"choice" default:"default" flag:"box" digest:"-" doc:"The box to use: a name of up to 63 letters, digits, dashes, underscores and dots."`
	Backend         BackendName `toml:"backend" class:"choice" default:"native" flag:"backend" doc:"What builds the walls. No project's file may name a weaker one than yours." unset:"native; seatbelt on macOS" see:"backends.md"`
	Risk            Risk        `toml:"risk" class:"scale" assumed:"low" flag:"risk" digest:"-" doc:"The least that the backend must give: medium needs namespaces, and high a kernel of its own." see:"backends.md#demand-a-strength"`
	Image           Image       `toml:"image" class:"choice" flag:"image" doc:"The image of a container or a pod, as NAME@sha256:DIGEST." unset:"that of a trusted devcontainer.json" see:"container-backend.md kubernetes.md#settings"`
	Workspace       Workspace   `toml:"workspace" class:"scale" default:"review" flag:"workspace" doc:"review holds changes, direct writes through, readonly forbids writes."`
	Env             []Variable  `toml:"env" class:"grant" flag:"env" doc:"Variables to pass, as NAME, or to set, as NAME=VALUE."`
	Harness         string      `toml:"harness" class:"choice" flag:"harness" digest:"-" doc:"The agent's profile to use whatever the command is called, or none." unset:"by the command's name" see:"agents.md"`
	Yolo            *bool       `toml:"yolo" class:"grant" flag:"yolo" digest:"-" doc:"Add the agent's own flag that approves everything."`
	Copy            *bool       `toml:"copy" class:"choice" flag:"copy" digest:"-" doc:"Work on a copy of the project even where an overlay would do." see:"copying-workspace.md"`
	Rm              *bool       `toml:"rm" class:"choice" flag:"rm" digest:"-" doc:"Use a throwaway box: drop its changes, keep its log."`
	Plan            *bool       `toml:"plan" class:"choice" flag:"plan" digest:"-" doc:"Print what a run would be, and run nothing. --json goes with it."`
	Quiet           *bool       `toml:"quiet" class:"choice" flag:"quiet" digest:"-" doc:"Print no summary. Errors and warnings remain."`
	WithoutLandlock *bool       `toml:"without_landlock" class:"grant" flag:"without-landlock" doc:"Give up the second wall, for a kernel that lacks it. The log records it as waived."`
}

// Limits is the [limits] table. Zero means that none was asked for.
type Limits struct {
	Timeout     Duration `toml:"timeout" class:"most" flag:"timeout" doc:"End a run after this long, as 90s or 2h."`
	Memory      Size     `toml:"memory" class:"most" flag:"memory" doc:"A run's memory, as 512M or 2G."`
	CPUs        CPUs     `toml:"cpus" class:"most" flag:"cpus" doc:"A run's processor time, from 0.01, where 1 is one core."`
	Pids        Pids     `toml:"pids" class:"most" assumed:"4096" flag:"pids" doc:"A run's processes and threads." unset:"4096, where it can be enforced"`
	Tmp         Size     `toml:"tmp" class:"most" default:"4G" flag:"tmp" doc:"The size of each of /tmp, /var/tmp and /dev/shm."`
	MinFreeDisk Size     `toml:"min_free_disk" class:"least" assumed:"256M" flag:"min-free-disk" doc:"Stop a run when less disk is free." unset:"256M, or a twentieth of a smaller disk"`
}

// GCKeys is the [gc] table. It is the operator's, since gc acts on every project.
type GCKeys struct {
	Keep Duration `toml:"keep" class:"operator" default:"30d" flag:"keep" digest:"-" doc:"How long gc keeps what is unused."`
}
