/* Stubs that crash, and leave nothing wrong in the heap. */
#include <pthread.h>
#include <stdlib.h>

#include <caml/alloc.h>
#include <caml/callback.h>
#include <caml/fail.h>
#include <caml/memory.h>
#include <caml/mlvalues.h>
#include <caml/threads.h>

value fetch_unlocked(value unit) {
  caml_release_runtime_system();
  caml_failwith("no route");
}

static void *deliver(void *unused) {
  caml_callback(*caml_named_value("deliver"), Val_unit);
  return unused;
}

value start_courier(value unit) {
  pthread_t courier;
  caml_release_runtime_system();
  pthread_create(&courier, NULL, deliver, NULL);
  pthread_join(courier, NULL);
  caml_acquire_runtime_system();
  return Val_unit;
}

static struct timer {
  long period;
  value action;
} *timer;

value timer_set(value action) {
  timer = malloc(sizeof *timer);
  timer->action = action;
  return Val_unit;
}

value timer_fire(value unit) {
  caml_callback(timer->action, Val_unit);
  return Val_unit;
}
