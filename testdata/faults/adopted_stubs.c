#include <caml/custom.h>
#include <caml/memory.h>
#include <caml/mlvalues.h>
#include <stdio.h>
#include <unistd.h>

static void finalise(value handle) {
  if (!Bool_val(Field(handle, 1))) return;
  puts("ready");
  fflush(stdout);
  for (;;) pause();
}

static struct custom_operations operations = {"adopted", finalise};

/* Allocates in the major heap at once, so that no collection has to promote the block. */
value adopted_make(value stops) {
  value handle = caml_alloc_shr(9, Custom_tag);
  Field(handle, 0) = (value)&operations;
  Field(handle, 1) = stops;
  return handle;
}
