#include <caml/callback.h>
#include <caml/memory.h>
#include <caml/mlvalues.h>

static value handler;

value alarm_set(value f)
{
  handler = f;
  return Val_unit;
}

value alarm_ring(value times)
{
  return caml_callback(handler, times);
}
