package memory

import (
	"github.com/camlscope/camlscope/cmd/internal/render"
)

// rootMentions are the names of roots, each of which leads to its value if it is a global.
func rootMentions(names ...string) (mentions []render.Mention) {
	for _, name := range names {
		mentions = append(mentions, render.Mention{Text: name, Link: render.NameLink(name)})
	}
	return mentions
}

func groupLink(by, name string) render.Link {
	return render.ViewLink("search", "by", "group", "grouping", by, "text", name)
}
