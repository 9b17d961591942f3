package render

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A PathRow is a line of figures, a path, and what is there.
type PathRow struct {
	Figures    []string
	Path, What Styled
	// ID and Parent place the row in a [PathTree]. One whose parent is absent is at the top.
	ID, Parent string

	twig   string // the lines of a tree that lead to the path
	guides string // and those that run on below it
}

// PathRows is a table in which a long row pushes only itself out of shape. The
// heading names the figures. On a terminal a row may take two lines, and what is
// wider still loses its middle. In a pipe, a row is always one whole line.
func PathRows(p *Page, heading []string, rows []PathRow) {
	if p.doc != nil {
		var cells [][]Styled
		for _, row := range rows {
			row.Path.text = strings.Repeat(" ", Columns(row.twig)) + row.Path.text // the page draws the tree itself
			cells = append(cells, append(Cells(row.Figures...), row.Path, row.What))
		}
		p.Table(strings.Repeat("r", len(heading))+"ll", append(slices.Clip(heading), "PATH", "WHAT"), cells)
		return
	}
	rows = append([]PathRow{{Figures: heading, Path: Plain("PATH"), What: Dim("WHAT")}}, rows...)
	widths := make([]int, len(heading))
	pathWidth := 0
	for _, row := range rows {
		for i, figure := range row.Figures {
			widths[i] = max(widths[i], Columns(figure))
		}
		if n := Columns(row.twig + row.Path.text); n <= p.Width*2/5 {
			pathWidth = max(pathWidth, n)
		}
	}
	for n, row := range rows {
		figures := ""
		for i, figure := range row.Figures {
			figures += fmt.Sprintf("%*s  ", widths[i], figure)
		}
		path, what := row.twig+row.Path.text, row.What
		room := math.MaxInt // for the path
		if p.wraps {
			path = shortenMiddle(path, p.Width-Columns(figures))
			row.guides = fmt.Sprintf("%.*s", max(0, p.Width-Columns(figures+"  ")-leastText), row.guides)
			what.text = shortenMiddle(what.text, p.Width-Columns(figures+row.guides+"  "))
			room = p.Width - Columns(figures+"  "+what.text)
		}
		line := fmt.Sprintf("%s%-*s  ", figures, max(0, min(pathWidth, room)), path)
		switch {
		case n == 0:
			p.Printf("%s\n", Dim(line+what.text))
		case what.text == "":
			p.Printf("%s\n", strings.TrimRight(line, " "))
		case Columns(path) <= room:
			p.Printf("%s%s\n", line, what)
		default:
			p.Printf("%s\n%*s%s  %s\n", figures+path, Columns(figures), "", row.guides, what)
		}
	}
}

// leastText is the columns that a text keeps, however deep in a tree it is.
const leastText = 20

// shortenMiddle replaces the middle of a text that is wider than some columns.
func shortenMiddle(text string, columns int) string {
	runes, columns := []rune(text), max(columns, leastText)
	if len(runes) <= columns {
		return text
	}
	return string(runes[:columns/2]) + "…" + string(runes[len(runes)-(columns-1)/2:])
}

// PathTree writes rows under their parents. A path that stands for many blocks,
// or starts at no global, shows only what it adds to its parent's.
func PathTree(p *Page, heading []string, rows []PathRow) {
	present := map[string]bool{}
	for _, row := range rows {
		present[row.ID] = true
	}
	children := map[string][]PathRow{}
	for _, row := range rows {
		if !present[row.Parent] {
			row.Parent = ""
		}
		children[row.Parent] = append(children[row.Parent], row)
	}
	var ordered []PathRow
	var add func(id, path, indent string)
	add = func(id, path, indent string) {
		for i, row := range children[id] {
			twig, below := "├ ", "│ "
			if id == "" {
				twig, below = "", ""
			} else if i == len(children[id])-1 {
				twig, below = "└ ", "  "
			}
			whole := row.Path.text
			if rest, ok := strings.CutPrefix(whole, path); ok && rest != "" && strings.ContainsAny(whole, "…<›") {
				row.Path.text = strings.TrimPrefix(rest, " ")
			}
			row.Path.text = strings.TrimPrefix(row.Path.text, "shared: ")
			row.twig, row.guides = indent+twig, indent+below+"  "
			if len(children[row.ID]) > 0 {
				row.guides = indent + below + "│ "
			}
			ordered = append(ordered, row)
			add(row.ID, whole, indent+below)
		}
	}
	add("", "", "")
	PathRows(p, heading, ordered)
}
