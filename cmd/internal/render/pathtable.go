package render

import (
	"fmt"
	"math"
	"strings"
)

// A PathRow is a line of figures, a path, and what is there.
type PathRow struct {
	Figures    []string
	Path, What string
	// PathLink and WhatLink, if set, take the place of what [Page.Link] says.
	PathLink, WhatLink Link
	// Mentions are the names in What that lead elsewhere.
	Mentions []Mention

	guides string // the lines of a tree that run on below the row
	whole  string // in a tree, the path before it was cut
	depth  int
}

// PathRows is a table in which a long row pushes only itself out of shape.
// On a terminal it may take two lines, and what is wider still loses its middle.
// In a pipe, a row is always one whole line.
func PathRows(p *Page, heading PathRow, rows []PathRow) {
	if p.doc != nil {
		p.Fail(p.out.Flush())
		p.doc.pathTable(heading, rows)
		return
	}
	rows = append([]PathRow{heading}, rows...)
	widths := make([]int, len(heading.Figures))
	pathWidth := 0
	for _, row := range rows {
		for i, figure := range row.Figures {
			widths[i] = max(widths[i], Columns(figure))
		}
		if n := Columns(row.Path); n <= p.Width*2/5 {
			pathWidth = max(pathWidth, n)
		}
	}
	for n, row := range rows {
		figures := ""
		for i, figure := range row.Figures {
			figures += fmt.Sprintf("%*s  ", widths[i], figure)
		}
		if p.wraps {
			row.Path = shorten(row.Path, p.Width-Columns(figures))
			row.What = shorten(row.What, p.Width-Columns(figures+row.guides+"  "))
		}
		room := p.Width - Columns(figures+"  "+row.What) // for the path
		if !p.wraps {
			room = math.MaxInt
		}
		line := fmt.Sprintf("%s%-*s  ", figures, max(0, min(pathWidth, room)), row.Path)
		switch {
		case n == 0:
			p.Printf("%s\n", Dim(line+row.What))
		case row.What == "":
			p.Printf("%s\n", strings.TrimRight(line, " "))
		case Columns(row.Path) <= room:
			p.Printf("%s%s\n", line, Dim(row.What))
		default:
			p.Printf("%s\n%*s%s  %s\n", figures+row.Path, Columns(figures), "", row.guides, Dim(row.What))
		}
	}
}

// shorten replaces the middle of a text that is wider than some columns.
func shorten(text string, columns int) string {
	const least = 20
	runes, columns := []rune(text), max(columns, least)
	if len(runes) <= columns {
		return text
	}
	return string(runes[:columns/2]) + "…" + string(runes[len(runes)-(columns-1)/2:])
}

// A Branch is a row in a tree. One whose parent is absent is at the top.
type Branch struct {
	ID, Parent string
	PathRow
}

// PathTree writes rows under their parents. A path that stands for many blocks,
// or starts at no global, shows only what it adds to its parent's.
func PathTree(p *Page, heading PathRow, branches []Branch) {
	present := map[string]bool{}
	for _, b := range branches {
		present[b.ID] = true
	}
	children := map[string][]Branch{}
	for _, b := range branches {
		if !present[b.Parent] {
			b.Parent = ""
		}
		children[b.Parent] = append(children[b.Parent], b)
	}
	var rows []PathRow
	var add func(parent Branch, indent string)
	add = func(parent Branch, indent string) {
		for i, b := range children[parent.ID] {
			row, twig, below := b.PathRow, "├ ", "│ "
			if parent.ID == "" {
				twig, below = "", ""
			} else if i == len(children[parent.ID])-1 {
				twig, below = "└ ", "  "
			}
			if rest, ok := strings.CutPrefix(b.Path, parent.Path); ok && rest != "" && strings.ContainsAny(b.Path, "…<›") {
				row.Path = strings.TrimPrefix(rest, " ")
			}
			row.whole, row.depth = b.Path, Columns(indent+twig)/2
			row.Path = indent + twig + strings.TrimPrefix(row.Path, "shared: ")
			row.guides = indent + below + "  "
			if len(children[b.ID]) > 0 {
				row.guides = indent + below + "│ "
			}
			rows = append(rows, row)
			add(b, indent+below)
		}
	}
	add(Branch{}, "")
	PathRows(p, heading, rows)
}
