#include <caml/callback.h>
#include <caml/mlvalues.h>

value till_apply(value function, value order) {
  volatile value result = caml_callback(function, order);
  return result;
}

value till_crash(value unit) {
  *(volatile int *)8 = 1;
  return unit;
}
