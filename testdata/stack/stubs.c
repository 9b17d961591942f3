/* C frames for the stack fixtures. Each function ends with a store, so that
   none of its calls is a tail call. */
#include <signal.h>
#include <unistd.h>
#include <caml/callback.h>
#include <caml/custom.h>
#include <caml/memory.h>
#include <caml/mlvalues.h>
#include <caml/signals.h>

static volatile int calls;

__attribute__((noinline)) void stub_await_line(void) {
  char c;
  while (read(0, &c, 1) == 1 && c != '\n') {}
  calls++;
}

__attribute__((noinline)) void stub_ready(void) {
  if (write(1, "ready\n", 6) == 6) stub_await_line();
  calls++;
}

value stub_block(value unit) {
  caml_enter_blocking_section();
  stub_ready();
  caml_leave_blocking_section();
  return unit;
}

value stub_noalloc(value unit) {
  stub_ready();
  return unit;
}

value stub_sleep(value unit) {
  caml_enter_blocking_section();
  while (calls >= 0) pause();
  caml_leave_blocking_section();
  return unit;
}

value stub_call(value f) {
  CAMLparam1(f);
  CAMLreturn(caml_callback(f, Val_unit));
}

void stub_handler(int signal) {
  stub_ready();
  calls += signal;
}

value stub_signal(value unit) {
  signal(SIGUSR1, stub_handler);
  raise(SIGUSR1);
  return unit;
}

value stub_crash(value address) {
  *(volatile long *)Long_val(address) = 1;
  return Val_unit;
}

/* The collector runs this, for a block that it finds dead. */
void stub_finalise(value block) {
  stub_ready();
  calls += Is_block(block);
}

value stub_doomed(value unit) {
  static struct custom_operations ops = {"doomed", stub_finalise};
  return caml_alloc_custom(&ops, 1, 0, 1);
}
