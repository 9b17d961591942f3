#include <caml/memory.h>
#include <caml/alloc.h>

value bank_rename(value account, value name) {
  CAMLparam2(account, name);
  CAMLlocal1(copy);
  copy = caml_copy_string(String_val(name));
  Store_field(account, 0, copy);
  CAMLreturn(Val_unit);
}

value bank_pair(value first, value second) {
  value pair = caml_alloc_small(2, 0);
  Field(pair, 0) = first;
  Field(pair, 1) = second;
  return pair;
}
