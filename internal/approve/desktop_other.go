//go:build !darwin

package approve

import "context"

func withoutBus(context.Context, Notice) (delivered bool) { return false }
