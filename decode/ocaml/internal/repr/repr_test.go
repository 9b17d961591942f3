package repr

import "testing"

func TestDemangle(t *testing.T) {
	for symbol, want := range map[string]string{
		"camlFoo__bar_123":             "Foo.bar",
		"camlFoo.bar_2_123":            "Foo.bar_2",
		"camlLib__Mod__f$27_1":         "Lib.Mod.f'",
		"camlLib__Mod.$3e$3e$3d_12":    "Lib.Mod.>>=",
		"camlStdlib__list__map_10":     "Stdlib.List.map",
		"camlStdlib__print_string_369": "Stdlib.print_string",
		"camlDune__exe__Main__entry":   "Main.entry",
		"camlDune__exe__Main":          "Main",
		"caml_apply2":                  "",
	} {
		if got, ok := Demangle(symbol); got != want || ok != (want != "") {
			t.Errorf("Demangle(%q) = %q, %v; want %q", symbol, got, ok, want)
		}
	}
}
