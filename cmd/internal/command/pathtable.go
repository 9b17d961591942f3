package command

import (
	"fmt"
	"math"
	"strings"
)

// A pathRow is a line of figures, a path, and what is there.
type pathRow struct {
	figures    []string
	path, what string
	guides     string // the lines of a tree that run on below the row
}

// writePathRows is a table in which a long row pushes only itself out of shape.
// Paths are never cut, since they are there to be copied. In a pipe, a row is
// always one line.
func writePathRows(p *Page, heading pathRow, rows []pathRow) {
	rows = append([]pathRow{heading}, rows...)
	widths := make([]int, len(heading.figures))
	pathWidth := 0
	for _, row := range rows {
		for i, figure := range row.figures {
			widths[i] = max(widths[i], columns(figure))
		}
		if n := columns(row.path); n <= p.Width*2/5 {
			pathWidth = max(pathWidth, n)
		}
	}
	for n, row := range rows {
		figures := ""
		for i, figure := range row.figures {
			figures += fmt.Sprintf("%*s  ", widths[i], figure)
		}
		room := p.Width - columns(figures+"  "+row.what) // for the path
		if !p.wraps {
			room = math.MaxInt
		}
		line := fmt.Sprintf("%s%-*s  ", figures, max(0, min(pathWidth, room)), row.path)
		switch {
		case n == 0:
			p.Printf("%s\n", dim(line+row.what))
		case row.what == "":
			p.Printf("%s\n", strings.TrimRight(line, " "))
		case columns(row.path) <= room:
			p.Printf("%s%s\n", line, dim(row.what))
		default:
			p.Printf("%s\n%*s%s  %s\n", figures+row.path, columns(figures), "", row.guides, dim(row.what))
		}
	}
}

// A branch is a row in a tree. One whose parent is absent is at the top.
type branch struct {
	id, parent string
	pathRow
}

// writePathTree writes rows under their parents. A path that cannot be typed
// anyway, since it stands for many blocks or starts at no global, shows only what
// it adds to its parent's.
func writePathTree(p *Page, heading pathRow, branches []branch) {
	present := map[string]bool{}
	for _, b := range branches {
		present[b.id] = true
	}
	children := map[string][]branch{}
	for _, b := range branches {
		if !present[b.parent] {
			b.parent = ""
		}
		children[b.parent] = append(children[b.parent], b)
	}
	var rows []pathRow
	var add func(parent branch, indent string)
	add = func(parent branch, indent string) {
		for i, b := range children[parent.id] {
			row, twig, below := b.pathRow, "├ ", "│ "
			if parent.id == "" {
				twig, below = "", ""
			} else if i == len(children[parent.id])-1 {
				twig, below = "└ ", "  "
			}
			if rest, ok := strings.CutPrefix(b.path, parent.path); ok && rest != "" && strings.ContainsAny(b.path, "…<") {
				row.path = rest
			}
			row.path = indent + twig + strings.TrimPrefix(row.path, "shared: ")
			if row.guides = indent + below + "  "; len(children[b.id]) > 0 {
				row.guides = indent + below + "│ "
			}
			rows = append(rows, row)
			add(b, indent+below)
		}
	}
	add(branch{}, "")
	writePathRows(p, heading, rows)
}
