#include <string.h>
#include <caml/alloc.h>
#include <caml/memory.h>
#include <caml/mlvalues.h>

/* split "key=value" is ("key", "value"). */
value split(value line)
{
  char text[256];
  strncpy(text, String_val(line), sizeof text - 1)[sizeof text - 1] = 0;
  char *equals = strchr(text, '=');
  *equals = 0;

  value key = caml_copy_string(text);
  value data = caml_copy_string(equals + 1);
  value pair = caml_alloc_tuple(2);
  Store_field(pair, 0, key);
  Store_field(pair, 1, data);
  return pair;
}
