package layout

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/camlscope/camlscope/cmd/internal/cfile"
	"github.com/camlscope/camlscope/cmd/internal/cli"
	"github.com/camlscope/camlscope/cmd/internal/render"
	"github.com/camlscope/camlscope/decode/cstruct"
	"github.com/camlscope/camlscope/decode/value"
)

// mostData is the size of the largest file that layout --read takes.
const mostData = 1 << 30

// readFlags are the flags with which layout decodes a binary file.
type readFlags struct {
	path, endian     string
	pad, skip, limit *int
}

func (r *readFlags) declare(flags *pflag.FlagSet) {
	flags.StringVar(&r.path, "read", "", "decode the records in the binary file `DATA`")
	flags.StringVar(&r.endian, "endian", "little", "the byte `ORDER` of DATA: little or big")
	r.pad = cli.CountFlag(flags, "pad", 0, "records and counted arrays in DATA are padded to `N` bytes; 1 means none\n(default: whichever fits DATA)")
	r.skip = cli.CountFlag(flags, "skip", 0, "the first record follows `N` other bytes")
	r.limit = cli.LimitFlag(flags, 1000)
}

func (r *readFlags) check(flags *pflag.FlagSet, named bool) error {
	switch {
	case r.path == "" && slices.ContainsFunc([]string{"endian", "pad", "skip", "limit"}, flags.Changed):
		return cli.Usagef("--endian, --pad, --skip and --limit go with --read")
	case r.path == "":
		return nil
	case !named:
		return cli.Usagef("--read needs the NAME of the records' type")
	case flags.Changed("reorder"):
		return cli.Usagef("choose one of --read and --reorder")
	case r.endian != "little" && r.endian != "big":
		return cli.Usagef("--endian is little or big")
	}
	return nil
}

type recordsReport struct {
	Type       string   `json:"type"`
	Pad        int64    `json:"pad"`
	Count      int64    `json:"count"`
	Misaligned int64    `json:"misaligned"` // fields, in all the records
	Records    []record `json:"records"`
	Error      string   `json:"error,omitempty"`
}

type record struct {
	Offset     int64        `json:"offset"`
	Size       int64        `json:"size"`
	Value      value.Value  `json:"value"`
	Misaligned []misaligned `json:"misaligned,omitempty"`
}

type misaligned struct {
	Name   string `json:"name"`
	Offset int64  `json:"offset"`
	Align  int64  `json:"align"`
}

func (r *readFlags) records(ctx context.Context, s *cli.Session, t *cstruct.Type) (render.Report, error) {
	data, err := r.load(s)
	if err != nil {
		return nil, err
	}
	if *r.pad > 0 || !t.Varies() {
		return r.scan(ctx, t, data, int64(max(*r.pad, 1)))
	}
	// Nothing in a declaration says whether its records are padded, but seldom
	// does more than one reading end where the data does.
	pads := []int64{1, t.Align, 4}
	slices.Sort(pads)
	var best *recordsReport
	for _, pad := range slices.Compact(pads) {
		report, err := r.scan(ctx, t, data, pad)
		switch {
		case err != nil:
			return nil, err
		case best == nil || best.Error != "" && (report.Error == "" || report.Count > best.Count):
			best = report
		case best.Error == "" && report.Error == "" && (report.Count != best.Count || report.Misaligned != best.Misaligned):
			return nil, fmt.Errorf("%s can be read in two ways; choose with --pad %d or --pad %d", r.path, best.Pad, pad)
		}
	}
	return best, nil
}

func (r *readFlags) load(s *cli.Session) ([]byte, error) {
	in, name, err := cfile.Input(s.Streams.In, r.path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	tooLarge := fmt.Errorf("%s is larger than the limit of %d GiB; cut a part out of it", name, mostData>>30)
	if info, err := os.Stat(r.path); err == nil && r.path != "-" && info.Size() > mostData {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(in, mostData+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > mostData:
		return nil, tooLarge
	case *r.skip > len(data):
		return nil, fmt.Errorf("cannot skip %d bytes: %s has %d", *r.skip, name, len(data))
	}
	return data, nil
}

// scan reads all the records, and keeps as many as the limit allows.
func (r *readFlags) scan(ctx context.Context, t *cstruct.Type, data []byte, pad int64) (*recordsReport, error) {
	format := cstruct.Format{Order: binary.LittleEndian, Start: int64(*r.skip), Pad: pad}
	if r.endian == "big" {
		format.Order = binary.BigEndian
	}
	report := &recordsReport{Type: t.Name, Pad: pad, Records: []record{}}
	for rec, err := range t.Records(data, format) {
		if err != nil {
			report.Error = err.Error()
			break
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		report.Count++
		report.Misaligned += int64(len(rec.Misaligned))
		if *r.limit == 0 || len(report.Records) < *r.limit {
			kept := record{Offset: rec.Offset, Size: rec.Size, Value: rec.Value}
			for _, f := range rec.Misaligned {
				kept.Misaligned = append(kept.Misaligned, misaligned{f.Name, f.Offset, f.Type.Align})
			}
			report.Records = append(report.Records, kept)
		}
	}
	return report, nil
}

func (r *recordsReport) ExitStatus() int { return min(len(r.Error), 1) }

func (r *recordsReport) WriteText(p *render.Page) {
	for _, rec := range r.Records {
		var text strings.Builder
		outcome, err := value.WriteText(p.Context(), &text, rec.Value, value.Limits{Depth: 100, Length: 1000, Nodes: 100_000}, p.Width-10)
		p.Fail(err)
		offset := fmt.Sprint(rec.Offset)
		for line := range strings.Lines(text.String()) {
			p.Printf("%s  %s\n", render.Dim(fmt.Sprintf("%8s", offset)), strings.TrimSuffix(line, "\n"))
			offset = ""
		}
		if outcome.Cut {
			p.Printf("%10s%s\n", "", render.Dim("(cut short)"))
		}
		for _, f := range rec.Misaligned {
			p.Printf("%10s%s\n", "", render.Yellow(fmt.Sprintf("%s at offset %d is misaligned: it needs a multiple of %d", f.Name, f.Offset, f.Align)))
		}
	}
	summary := value.Plural(r.Count, "record") + " of " + r.Type
	if r.Pad > 1 {
		summary += fmt.Sprintf(", padded to %d bytes", r.Pad)
	}
	if r.Misaligned > 0 {
		summary += "; " + value.Plural(r.Misaligned, "misaligned field")
	}
	p.Printf("%s\n", summary)
	if int64(len(r.Records)) < r.Count {
		p.Notef("only the first %d are shown; --limit 0 shows all", len(r.Records))
	}
	if r.Error != "" {
		p.Notef("%s; are the type, --endian and --pad right?", r.Error)
	}
}
