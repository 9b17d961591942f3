#include <caml/alloc.h>
#include <caml/memory.h>

value record_order(value audit, value number) {
  CAMLparam1(audit);
  CAMLlocal1(text);
  text = caml_alloc_sprintf("order %ld", Long_val(number));
  Field(audit, 0) = text; /* the fault: this needs Store_field */
  CAMLreturn(Val_unit);
}
