package inspect

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/stack"
	"github.com/camlscope/camlscope/decode/task"
	"github.com/camlscope/camlscope/decode/value"
)

// summary is a value on one line, which in the explorer leads to that value.
func summary(v value.Value, width int) render.Styled {
	return render.Plain(value.Summary(v, width)).To(render.BlockLink("", render.BlockOf(v)))
}

// frameMention is a frame's name, which leads to its function.
func frameMention(f stack.Frame) render.Mention {
	name := frameName(f)
	if f.Mark == stack.SignalHandler || name == "?" {
		return render.Mention{}
	}
	link := render.ViewLink("function", "name", name)
	if f.File != "" && f.Line > 0 {
		link = link.With("file", f.File).With("line", strconv.Itoa(f.Line))
	}
	return render.Mention{Text: name, Link: link}
}

// waitMentions are the mutex that a thread waits for, and the thread that must act first.
func waitMentions(t stack.Thread) (mentions []render.Mention) {
	if t.Wait == nil {
		return nil
	}
	name, isMutex := strings.CutPrefix(t.Wait.For, "mutex ")
	if isMutex {
		mentions = append(mentions, render.Mention{Text: name, Link: render.NameLink(name)})
	}
	if t.Wait.Thread != 0 && !t.Wait.Abandoned {
		mentions = append(mentions, threadMention(t.Wait.Thread))
	}
	return mentions
}

func threadMention(id int) render.Mention {
	return render.Mention{Text: fmt.Sprint("thread ", id), Link: render.ViewLink("stacks", "thread", strconv.Itoa(id))}
}

// blockerMentions are the tasks and the variable that can end a wait.
func blockerMentions(w task.Wait) []render.Mention {
	var mentions []render.Mention
	for _, id := range cli.FirstOf(w.Tasks, listedTasks) {
		mentions = append(mentions, taskMention(id))
	}
	return append(mentions, render.Mention{Text: w.HeldBy, Link: render.NameLink(w.HeldBy)})
}

func taskMention(id int) render.Mention {
	return render.Mention{Text: strconv.Itoa(id), Link: render.ViewLink("tasks", "task", strconv.Itoa(id))}
}
