package dap

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-delve/delve/service/api"
	protocol "github.com/google/go-dap"

	"github.com/camlscope/camlscope/internal/procfs"
)

// threadPoll is how often a running process is looked at for new threads.
const threadPoll = 250 * time.Millisecond

// pollThreads reads those of a running process, which Delve cannot be asked for. For
// one on another machine, those of the last stop must do.
func (s *session) pollThreads() {
	if ids := procfs.Threads(s.pid); len(ids) > 0 && s.debugger.IsLocal() {
		s.setThreads(ids)
	}
}

func threadIDs(state *api.DebuggerState) (ids []int) {
	for _, th := range state.Threads {
		ids = append(ids, th.ID)
	}
	return ids
}

func (s *session) listThreads() response {
	if s.running != nil {
		s.pollThreads()
	}
	list := make([]protocol.Thread, len(s.threads))
	for i, id := range s.threads {
		list[i] = protocol.Thread{Id: id, Name: fmt.Sprintf("thread %d", id)}
		if id == s.pid {
			list[i].Name += " (main)"
		}
	}
	return response{message: &protocol.ThreadsResponse{Body: protocol.ThreadsResponseBody{Threads: list}}}
}

// setThreads keeps the threads, since editors ask for them at any time, and tells the editor of each change.
func (s *session) setThreads(ids []int) {
	tell := func(reason string, list, except []int) {
		for _, id := range list {
			if !slices.Contains(except, id) {
				s.event("thread", &protocol.ThreadEvent{Body: protocol.ThreadEventBody{Reason: reason, ThreadId: id}})
			}
		}
	}
	slices.Sort(ids)
	tell("exited", s.threads, ids)
	tell("started", ids, s.threads)
	s.threads = ids
}
