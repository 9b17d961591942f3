package lang

import (
	"context"

	"github.com/camlscope/camlscope/decode/task"
)

// A TaskLister says what every suspended task waits for.
type TaskLister interface {
	// Tasks first copies and releases a live process, so that it does not wait for the analysis.
	Tasks(ctx context.Context, o task.Options) (task.Report, error)
}
