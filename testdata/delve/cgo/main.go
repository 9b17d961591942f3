// A Go program with OCaml linked in.
package main

/*
#include <caml/alloc.h>
#include <caml/callback.h>

static value describe(void) {
	char *argv[] = {"host", NULL};
	caml_startup(argv);
	value name = caml_copy_string("tea");
	value described = caml_callback(*caml_named_value("describe"), name);
	return described;
}
*/
import "C"

import (
	"fmt"
	"runtime"
)

func report(sizes []int, described C.value) int {
	fmt.Println(len(sizes), described != 0)
	return len(sizes)
}

func main() {
	runtime.LockOSThread()
	sizes := []int{1, 2, 3}
	report(sizes, C.describe())
}
