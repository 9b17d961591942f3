/* What kinds.ml cannot do from OCaml. */
#include <caml/alloc.h>
#include <caml/custom.h>
#include <caml/mlvalues.h>

long kinds_table[4];

value kinds_address(value v) { return caml_copy_nativeint(v); }

value kinds_c_pointer(value unit) { return (value)&kinds_table[2]; }

value kinds_poke(value block, value index, value word) {
  Field(block, Long_val(index)) = Nativeint_val(word);
  return Val_unit;
}

/* Named as C++ would name gui::release(long). */
void release(value v) __asm__("_ZN3gui7releaseEl");
void release(value v) {}

static struct custom_operations widget_ops = {.identifier = "gui.widget", .finalize = release};

value kinds_widget(value unit) { return caml_alloc_custom(&widget_ops, 8, 0, 1); }
