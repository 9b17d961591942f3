#include <caml/mlvalues.h>
#include <caml/signals.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Ends the calling thread, and does not tell the runtime. */
value headless_leave(value unit) {
  caml_enter_blocking_section();
  syscall(SYS_exit, 0);
  return unit;
}
