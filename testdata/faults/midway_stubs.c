/* Stops a healthy program in the middle of a minor collection: after its stack
   has been scanned, and before the copies have been filled in. */
#define CAML_NAME_SPACE
#define CAML_INTERNALS
#include <caml/mlvalues.h>
#include <caml/alloc.h>
#include <caml/major_gc.h>
#include <caml/memory.h>
#include <caml/roots.h>
#include <caml/version.h>
#include <stdio.h>
#include <unistd.h>

static void stay(void) {
  caml_scan_roots_hook = NULL;
  puts("ready");
  fflush(stdout);
  getchar();
  _exit(0);
}

#if OCAML_VERSION_MAJOR >= 5
static caml_domain_state *stayer;
static volatile caml_domain_state *other;

static void hook(scanning_action action, scanning_action_flags flags, void *data, caml_domain_state *domain) {
  if (domain != stayer || !(flags & SCANNING_ONLY_YOUNG_VALUES)) return;
  while (other != NULL && other->young_ptr != other->young_end) usleep(1000);
  stay();
}

/* The collection will stop only once the caller has emptied its minor heap. */
value midway_let_finish(value unit) {
  other = Caml_state;
  return unit;
}

value midway_swept(value block) { return Val_false; }
#else
static void hook(scanning_action action) {
  if (Caml_state->in_minor_collection) stay();
}

value midway_let_finish(value unit) { return unit; }

/* Reports whether the sweep under way has passed an address. */
value midway_swept(value address) {
  return Val_bool(caml_gc_phase == Phase_sweep && caml_gc_sweep_hp > (char *)Long_val(address));
}
#endif

value midway_arm(value unit) {
#if OCAML_VERSION_MAJOR >= 5
  stayer = Caml_state;
#endif
  caml_scan_roots_hook = hook;
  return unit;
}

/* Keeps the runtime lock, and so holds up a collection that a domain has asked for. */
value midway_hold_up(value flag) {
#if OCAML_VERSION_MAJOR >= 5
  *(volatile value *)flag = Val_true;
  while (Caml_state->young_limit != (uintnat)-1) usleep(1000);
#endif
  stay();
  return Val_unit;
}

/* Spins with a block half filled, as Marshal has them. Its second field leads to no block. */
value midway_fill(value unit) {
  CAMLparam0();
  CAMLlocal2(block, old);
  old = caml_alloc_shr(300, Abstract_tag);
  Field(old, 0) = (value)1 << 50;
  block = caml_alloc_small(2, 0);
  Field(block, 0) = unit;
  Field(block, 1) = (value)&Field(old, 1);
  puts("ready");
  fflush(stdout);
  for (volatile int spin = 1; spin;) {}
  CAMLreturn(block);
}

value midway_address(value block) { return Val_long(block); }

/* Gives a young block a size that no collection can copy. */
value midway_spoil(value block) {
  ((header_t *)block)[-1] = (header_t)1 << 50;
  return Val_unit;
}
