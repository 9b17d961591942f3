#include <caml/mlvalues.h>
#include <signal.h>

value caml_weak_get(value array, value index);

/* Leaves a signal pending, so that its handler runs inside the runtime's Weak.get. */
value emptyslot_get(value array) {
  raise(SIGUSR1);
  return caml_weak_get(array, Val_int(0));
}
