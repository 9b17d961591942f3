#include <caml/alloc.h>
#include <caml/memory.h>
#include <caml/mlvalues.h>

value rows_push(value name, value rest)
{
  value cell = caml_alloc_small(2, 0);
  Field(cell, 0) = name;
  Field(cell, 1) = rest;
  return cell;
}

value rows_is_empty(value rows) { return Val_bool(rows == Val_emptylist); }
