#include <stdlib.h>
#include <string.h>

#include <caml/alloc.h>
#include <caml/mlvalues.h>

/* Doubles each quote. It forgets to free its scratch buffer. */
value reports_escape(value text) {
  char *buffer = malloc(4000), *out = buffer;
  memset(buffer, ' ', 4000);
  for (const char *in = String_val(text); *in != 0 && out < buffer + 3990; in++) {
    if (*in == '\'') *out++ = *in;
    *out++ = *in;
  }
  *out = 0;
  return caml_copy_string(buffer);
}
