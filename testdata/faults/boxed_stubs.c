#include <caml/mlvalues.h>

#ifdef BOXED
/* As a runtime configured with --disable-flat-float-array has it. */
value caml_array_unsafe_get(value array, value index) { return Field(array, Long_val(index)); }
#endif
