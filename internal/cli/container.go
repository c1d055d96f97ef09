package cli

import "github.com/spf13/cobra"

// containerFlags adds those that the container backend's errors tell the user to give.
func (a *app) containerFlags(cmd *cobra.Command) {
	f, l := cmd.Flags(), &a.flags
	f.Var(one(&l.Run.Image, "NAME@sha256:DIGEST"), "image", "the image of the container backend")
	toggle(f, &l.Container.UnpinnedImage, "unpinned-image", "", "accept an image that is named by a tag, and log the waiver")
	f.Var(one(&l.Container.Engine, "podman|docker"), "engine", "what runs the container (default: the first of them on PATH)")
	f.Var(many(&l.Container.WithoutLimits, "memory|cpus|pids"), "without-limit", "give up a limit that the container's engine cannot enforce")
}
