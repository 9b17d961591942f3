/* A library that scans its own root. It starts before the Thread library,
   whose hook then calls this one. */
#define CAML_NAME_SPACE
#define CAML_INTERNALS
#include <caml/mlvalues.h>
#include <caml/roots.h>
#include <caml/version.h>

static value secret = Val_unit;

#if OCAML_VERSION_MAJOR >= 5
static void scan(scanning_action action, scanning_action_flags flags, void *data, caml_domain_state *domain) {
  action(data, secret, &secret);
}
#else
static void scan(scanning_action action) { action(secret, &secret); }
#endif

__attribute__((constructor)) static void install(void) { caml_scan_roots_hook = scan; }

value hook_keep(value v) {
  secret = v;
  return Val_unit;
}
