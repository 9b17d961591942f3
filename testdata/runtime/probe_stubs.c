/* What the fixtures need C for: addresses, and the kinds of root that only C makes. */
#include <stdio.h>
#include <stdlib.h>
#include <caml/callback.h>
#include <caml/memory.h>
#include <caml/mlvalues.h>

/* An address fits an OCaml integer, which the collector leaves alone. */
value probe_address(value v) { return Val_long(v); }

value probe_malloc(value unit) { return Val_long((char *)calloc(8, 8) + 16); }

value probe_plain_root, probe_generational_root;

value probe_keep(value plain, value generational)
{
  probe_plain_root = plain;
  caml_register_global_root(&probe_plain_root);
  probe_generational_root = generational;
  caml_register_generational_global_root(&probe_generational_root);
  return Val_unit;
}

value probe_holding(value held, value f)
{
  CAMLparam2(held, f);
  CAMLreturn(caml_callback(f, Val_unit));
}
