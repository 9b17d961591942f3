/* A stub that crashes twelve C frames below its caller. */
#include <caml/mlvalues.h>

#define LEVEL(name, next) \
  __attribute__((noinline)) long name(volatile long *cell) { return next(cell) + *cell; }

__attribute__((noinline)) long read_cell(volatile long *cell) { return *cell; }
LEVEL(level_1, read_cell)
LEVEL(level_2, level_1)
LEVEL(level_3, level_2)
LEVEL(level_4, level_3)
LEVEL(level_5, level_4)
LEVEL(level_6, level_5)
LEVEL(level_7, level_6)
LEVEL(level_8, level_7)
LEVEL(level_9, level_8)
LEVEL(level_10, level_9)

value deep_parse(value address) { return Val_long(level_10((volatile long *)Long_val(address))); }
