package main

import (
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/camlscope/camlscope/internal/fixture"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"camlscope": main})
}

// TestScripts runs the sessions in testdata/script. Besides testscript's own commands they have:
//
//	build COMPILER [-bytecode|-strip|-nodebug|-LIBRARY]... SOURCE...
//	                     sets $EXE; a source is absolute or under $TESTDATA
//	launcher ld.so PATH  makes start run the program at PATH through the dynamic linker
//	start [ARG...]       runs $EXE until it is ready; sets $PID, and $key for each line "key value"
//	next                 lets it run until it is ready again, and sets the same
//	crash [ARG...]       runs $EXE until it dies; sets the same, and $CORE
//	core                 aborts $PID, and sets $CORE to the kernel's core
//	gcore                sets $CORE to gdb's core of $PID
//	status N COMMAND...  runs a command that must exit with status N
//	need PROGRAM         skips the script without it, or in CI fails
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("TESTDATA", fixture.Path(""))
			env.Values[stateKey{}] = &state{t: env.T().(testing.TB)}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"build": withState(build),
			"start": withState(func(s *state, ts *testscript.TestScript, args []string) {
				s.process = s.exe.Start(s.t, args...)
				s.export(ts)
			}),
			"launcher": withState(func(s *state, _ *testscript.TestScript, args []string) {
				s.exe.Command = []string{fixture.Need(s.t, args[0]), args[1]}
			}),
			"next": withState(func(s *state, ts *testscript.TestScript, _ []string) {
				s.process.Next(s.t)
				s.export(ts)
			}),
			"crash": withState(func(s *state, ts *testscript.TestScript, args []string) {
				s.process = s.exe.Launch(s.t, args...)
				ts.Setenv("CORE", s.process.AwaitCore(s.t))
				s.export(ts)
			}),
			"core": withState(func(s *state, ts *testscript.TestScript, _ []string) {
				ts.Setenv("CORE", s.process.KernelCore(s.t))
			}),
			"gcore": withState(func(s *state, ts *testscript.TestScript, _ []string) {
				ts.Setenv("CORE", s.process.Gcore(s.t))
			}),
			"need":   withState(func(s *state, _ *testscript.TestScript, args []string) { fixture.Need(s.t, args[0]) }),
			"status": withState(status),
		},
	})
}

// state is what a script has built and started.
type state struct {
	t       testing.TB
	exe     fixture.Executable
	process *fixture.Process
}

type stateKey struct{}

func withState(run func(*state, *testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		run(ts.Value(stateKey{}).(*state), ts, args)
	}
}

func (s *state) export(ts *testscript.TestScript) {
	ts.Setenv("PID", s.process.Target())
	for _, line := range s.process.Lines {
		if key, value, ok := strings.Cut(line, " "); ok {
			ts.Setenv(key, value)
		}
	}
}

func build(s *state, ts *testscript.TestScript, args []string) {
	var p fixture.Program
	for _, arg := range args[1:] {
		switch option, isOption := strings.CutPrefix(arg, "-"); {
		case !isOption:
			p.Sources = append(p.Sources, arg)
		case option == "bytecode":
			p.Bytecode = true
		case option == "strip":
			p.Strip = true
		case option == "nodebug":
			p.NoDebug = true
		default:
			p.Libraries = append(p.Libraries, option)
		}
	}
	s.exe = fixture.Named(s.t, args[0]).Build(s.t, p)
	ts.Setenv("EXE", s.exe.Path)
}

func status(_ *state, ts *testscript.TestScript, args []string) {
	got := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}
