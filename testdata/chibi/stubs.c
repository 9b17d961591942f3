/* Procedures written in C. MISTAKE in the environment names one to make. */
#include <chibi/eval.h>
#include <unistd.h>

static int is(const char *name) { return getenv("MISTAKE") && strcmp(getenv("MISTAKE"), name) == 0; }

static __attribute__((noinline)) void ready(void) {
  char c;
  if (write(1, "ready\n", 6) < 0 || read(0, &c, 1) < 0) _exit(1);
}

__attribute__((noinline)) sexp make_label(sexp ctx) {
  sexp_gc_var1(label);
  sexp_gc_preserve1(ctx, label);
  label = sexp_c_string(ctx, "receipt", -1);
  if (is("unreleased")) return label;
  sexp_gc_release1(ctx);
  return label;
}

sexp hold(sexp ctx, sexp self, sexp_sint_t n, sexp request) {
  sexp_gc_var1(kept);
  sexp_gc_preserve1(ctx, kept);
  kept = make_label(ctx);
  sexp loose = is("unpreserved") || is("freed") ? sexp_list2(ctx, SEXP_ONE, SEXP_TWO) : kept;
  if (is("freed") || is("nothing")) sexp_gc(ctx, NULL);
  ready();
  kept = sexp_cons(ctx, kept, loose);
  sexp_gc_release1(ctx);
  return kept;
}

sexp through_c(sexp ctx, sexp self, sexp_sint_t n, sexp thunk) {
  sexp result = sexp_apply(ctx, thunk, SEXP_NULL);
  return sexp_exceptionp(result) ? result : SEXP_VOID;
}

sexp sexp_init_library(sexp ctx, sexp self, sexp_sint_t n, sexp env, const char *version, const sexp_abi_identifier_t abi) {
  sexp_define_foreign(ctx, env, "hold", 1, hold);
  sexp_define_foreign(ctx, env, "through-c", 1, through_c);
  sexp_preserve_object(ctx, sexp_c_string(ctx, "kept for good", -1));
  return SEXP_VOID;
}
