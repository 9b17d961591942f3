package decode

import (
	"context"

	"github.com/camlscope/camlscope/core"
	"github.com/camlscope/camlscope/decode/info"
	"github.com/camlscope/camlscope/decode/internal/account"
)

// ProcessMemory divides the resident size of any process among malloc, stacks and
// files. A runtime that is a [lang.MemoryAccountant] can say more.
func ProcessMemory(ctx context.Context, p *core.Process) (info.Memory, error) {
	return account.Process(ctx, p)
}
