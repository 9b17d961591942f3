package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/camlscope/camlscope/decode"
	"github.com/camlscope/camlscope/decode/lang"
)

// runtimeFlag is --runtime: the name of a detector, or "" for the first that finds anything.
type runtimeFlag string

func (r *runtimeFlag) Type() string   { return "name" }
func (r *runtimeFlag) String() string { return string(*r) }

func (r *runtimeFlag) Set(name string) error {
	name = strings.ToLower(name)
	if !slices.Contains(runtimeNames(), name) {
		return errors.New("want one of " + strings.Join(runtimeNames(), ", "))
	}
	*r = runtimeFlag(name)
	return nil
}

func runtimeNames() (names []string) {
	for _, d := range decode.Detectors() {
		names = append(names, d.Name)
	}
	return names
}

// detect looks for the target's runtime, once for each value of --runtime.
func (s *Session) detect() error {
	wanted := string(s.types.runtimeName)
	if s.picked == wanted && (s.runtime != nil || s.noRuntime != nil) {
		return s.noRuntime
	}
	detectors := slices.DeleteFunc(decode.Detectors(), func(d lang.Detector) bool { return wanted != "" && d.Name != wanted })
	for first, err := range lang.Detect(s.proc, detectors) {
		s.runtime, s.noRuntime = first, err
		break
	}
	s.picked = wanted
	return s.noRuntime
}

// Runtimes returns all the target's runtimes, the chosen one first. One that is refused becomes a note.
func (s *Session) Runtimes() []lang.Runtime {
	if s.detect() != nil {
		return nil
	}
	if s.runtimes == nil || s.runtimes[0] != s.runtime {
		s.runtimes = []lang.Runtime{s.runtime}
		for _, d := range decode.Detectors() {
			if strings.HasPrefix(strings.ToLower(s.runtime.Name()), d.Name) || !d.Probe(s.proc) {
				continue
			}
			if other, err := d.Open(s.proc); err == nil {
				s.runtimes = append(s.runtimes, other)
			} else if !errors.Is(err, d.Absent) {
				s.Notef("%v", err)
			}
		}
	}
	return s.runtimes
}

// As returns the target's runtime as an I, or says that what the command
// wants, such as "actors", does not apply to it.
func As[I any](s *Session, what string) (I, error) {
	var none I
	if err := s.detect(); err != nil {
		return none, err
	}
	if err := s.types.apply(s.proc, s.runtime); err != nil {
		return none, err
	}
	able, ok := s.runtime.(I)
	if !ok {
		return none, fmt.Errorf("%s does not apply to this target, which runs %s", what, s.runtime.Name())
	}
	return able, nil
}
