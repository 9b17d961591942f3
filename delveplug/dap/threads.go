package dap

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/go-delve/delve/service/api"
	protocol "github.com/google/go-dap"
)

// threadPoll is how often a running process is looked at for new threads.
const threadPoll = 250 * time.Millisecond

// pollThreads reads those of a running process, which Delve cannot be asked for. For
// one on another machine, those of the last stop must do.
func (s *session) pollThreads() {
	tasks, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", s.pid))
	if err != nil || !s.debugger.IsLocal() {
		return
	}
	var ids []int
	for _, task := range tasks {
		if id, err := strconv.Atoi(task.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	s.setThreads(ids)
}

func threadIDs(state *api.DebuggerState) (ids []int) {
	for _, th := range state.Threads {
		ids = append(ids, th.ID)
	}
	return ids
}

func threadsOf(pid int, ids []int) (list []protocol.Thread) {
	for _, id := range slices.Sorted(slices.Values(ids)) {
		name := fmt.Sprintf("thread %d", id)
		if id == pid {
			name += " (main)"
		}
		list = append(list, protocol.Thread{Id: id, Name: name})
	}
	return list
}

// setThreads keeps the threads, since editors ask for them at any time, and tells the editor of each change.
func (s *session) setThreads(ids []int) {
	old, now := s.threads, threadsOf(s.pid, ids)
	s.threads = now
	tell := func(reason string, list, except []protocol.Thread) {
		for _, th := range list {
			if !slices.Contains(except, th) {
				s.event("thread", &protocol.ThreadEvent{Body: protocol.ThreadEventBody{Reason: reason, ThreadId: th.Id}})
			}
		}
	}
	tell("exited", old, now)
	tell("started", now, old)
}
