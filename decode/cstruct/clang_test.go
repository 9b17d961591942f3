package cstruct_test

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/camlscope/camlscope/decode/cstruct"
	"github.com/camlscope/camlscope/internal/fixture"
)

var triples = map[cstruct.ABI]string{
	cstruct.AMD64: "x86_64-linux-gnu", cstruct.I386: "i386-linux-gnu",
	cstruct.ARM64: "aarch64-linux-gnu", cstruct.ARM: "arm-linux-gnueabihf",
}

func count(short, long int) int {
	if fixture.Long() {
		return long
	}
	return short
}

func parse(t testing.TB, abi cstruct.ABI, source string) *cstruct.File {
	t.Helper()
	f, err := cstruct.Parse("t.h", []byte(source), cstruct.Options{ABI: abi})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func lookup(t testing.TB, f *cstruct.File, name string) *cstruct.Type {
	t.Helper()
	typ, err := f.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

// figures writes a layout as "size alignment [offsets]", all in bits.
func figures(t *cstruct.Type) string {
	offsets := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		offsets[i] = fmt.Sprint(f.BitOffset)
	}
	return fmt.Sprintf("%d %d [%s]", 8*t.Size, 8*t.Align, strings.Join(offsets, ", "))
}

// compile runs a compiler on source in a new folder, and returns the folder and the output.
func compile(t testing.TB, compiler, file, source string, args ...string) (dir, output string) {
	t.Helper()
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, file), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir, fixture.Run(t, dir, fixture.Need(t, compiler), append(args, file)...)
}

// clangFigures returns clang's figures for every record that the named ones need.
func clangFigures(t *testing.T, triple, source string, names []string) map[string]string {
	t.Helper()
	for i, name := range names {
		source += fmt.Sprintf("\nint use%d = sizeof(%s);", i, name)
	}
	_, dump := compile(t, "clang", "t.c", source, "-target", triple, "-w", "-fsyntax-only", "-Xclang", "-fdump-record-layouts-simple")
	pattern := regexp.MustCompile(`Type: (.*)\n\s*Layout: <ASTRecordLayout\s+Size:(\d+)\s+DataSize:\d+\s+Alignment:(\d+)\s+FieldOffsets: (\[.*\])`)
	all := map[string]string{}
	for _, m := range pattern.FindAllStringSubmatch(dump, -1) {
		all[m[1]] = strings.Join(m[2:], " ")
	}
	return all
}

func eachCABI(t *testing.T, test func(t *testing.T, abi cstruct.ABI, triple string)) {
	for abi, triple := range triples {
		t.Run(string(abi), func(t *testing.T) { test(t, abi, triple) })
	}
}

func TestRandomStructsEqualClang(t *testing.T) {
	eachCABI(t, func(t *testing.T, abi cstruct.ABI, triple string) {
		for seed := range count(2, 40) {
			source, names := randomC(uint64(seed), 250, false)
			f, want := parse(t, abi, source), clangFigures(t, triple, source, names)
			for _, name := range names {
				if typ := lookup(t, f, name); figures(typ) != want[name] {
					t.Fatalf("seed %d: got %s, clang says %s for\n%s", seed, figures(typ), want[name], typ.Declaration())
				}
			}
		}
	})
}

// The printed declaration must mean to a compiler what Reorder says it does.
func TestReorderedDeclarationsEqualClang(t *testing.T) {
	eachCABI(t, func(t *testing.T, abi cstruct.ABI, triple string) {
		source, names := randomC(100, count(100, 1000), false)
		f := parse(t, abi, source)
		got := map[string]string{}
		var renamed []string
		for _, name := range names {
			best, _, err := lookup(t, f, name).Reorder()
			if err != nil {
				t.Fatal(err)
			}
			source += strings.Replace(best.Declaration(), name, name+"_best", 1)
			got[name+"_best"], renamed = figures(best), append(renamed, name+"_best")
		}
		want := clangFigures(t, triple, source, renamed)
		for _, name := range renamed {
			if got[name] != want[name] {
				t.Fatalf("%s: got %s, clang says %s", name, got[name], want[name])
			}
		}
	})
}

const systemHeaders = `stdio.h stdlib.h stdint.h stdatomic.h limits.h signal.h setjmp.h pthread.h time.h
	dirent.h elf.h link.h netdb.h termios.h ucontext.h regex.h glob.h wchar.h math.h complex.h fenv.h aio.h utmp.h
	sys/stat.h sys/socket.h sys/epoll.h sys/user.h sys/procfs.h sys/timex.h sys/resource.h sys/un.h net/if.h
	netinet/in.h netinet/ip.h netinet/tcp.h netinet/icmp6.h linux/bpf.h linux/perf_event.h linux/input.h linux/usb/ch9.h`

func TestSystemHeadersEqualClang(t *testing.T) {
	source := "#define _GNU_SOURCE\n"
	for header := range strings.FieldsSeq(systemHeaders) {
		source += "#include <" + header + ">\n"
	}
	eachCABI(t, func(t *testing.T, abi cstruct.ABI, triple string) {
		libc := "/usr/" + strings.Replace(triple, "i386", "i686", 1) + "/include"
		if abi == cstruct.AMD64 {
			libc = "/usr/include/" + triple
		}
		if _, err := os.Stat(libc + "/bits"); err != nil {
			fixture.Missing(t, "the C library's headers in "+libc)
		}
		_, expanded := compile(t, "clang", "t.c", source, "-target", triple, "-isystem", libc, "-E", "-P")
		var names []string
		for _, m := range regexp.MustCompile(`\b(struct|union) (\w+)\s*\{`).FindAllStringSubmatch(expanded, -1) {
			if m[2] != "atomic_flag" { // the compiler's own, and built in here
				names = append(names, m[1]+" "+m[2])
			}
		}
		if len(names) < 200 {
			t.Fatalf("found only %d structs", len(names))
		}
		f, want := parse(t, abi, source), clangFigures(t, triple, expanded, names)
		for _, name := range names {
			if got := figures(lookup(t, f, name)); got != want[name] {
				t.Errorf("%s: got %s, clang says %s", name, got, want[name])
			}
		}
		t.Log(len(names), "structs and unions")
	})
}

// Clang's extended vectors stand in for Apple's compiler.
func TestMetalVectorsEqualClang(t *testing.T) {
	var typedefs, structs string
	var names []string
	for _, scalar := range []string{"char", "short", "int", "long", "half", "float"} {
		for n := 2; n <= 4; n++ {
			typedefs += fmt.Sprintf("typedef %s %s%d __attribute__((ext_vector_type(%[3]d)));\n", strings.Replace(scalar, "half", "_Float16", 1), scalar, n)
			name := fmt.Sprintf("struct with_%s%d", scalar, n)
			structs += fmt.Sprintf("%s { char a; %s%d b; char c; %[2]s%[3]d d[3]; };\n", name, scalar, n)
			names = append(names, name)
		}
	}
	f, want := parse(t, cstruct.Metal, structs), clangFigures(t, "spir64", typedefs+structs, names)
	for _, name := range names {
		if got := figures(lookup(t, f, name)); got != want[name] {
			t.Errorf("%s: got %s, clang says %s", name, got, want[name])
		}
	}
}

func fromObject(t *testing.T, abi cstruct.ABI, path string) *cstruct.File {
	t.Helper()
	object, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = object.Close() })
	data, err := object.DWARF()
	if err != nil {
		t.Fatal(err)
	}
	f, err := cstruct.FromDWARF(data, abi)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestDWARFEqualsClang(t *testing.T) {
	eachCABI(t, func(t *testing.T, abi cstruct.ABI, triple string) {
		source, names := randomC(200, 150, true)
		want := clangFigures(t, triple, source, names)
		for _, version := range []string{"-gdwarf-2", "-gdwarf-5"} {
			dir, _ := compile(t, "clang", "t.c", source, "-target", triple, "-w", "-c", version, "-fno-eliminate-unused-debug-types")
			f := fromObject(t, abi, filepath.Join(dir, "t.o"))
			for _, name := range names {
				// Alignment is inferred, and packing can hide it.
				got, want := strings.SplitN(figures(lookup(t, f, name)), " ", 3), strings.SplitN(want[name], " ", 3)
				if got[0] != want[0] || got[2] != want[2] {
					t.Errorf("%s, %s: got %s, clang says %s", version, name, got, want)
				}
			}
		}
	})
}
