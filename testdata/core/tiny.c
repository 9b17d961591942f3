/* The smallest program worth a core: a seed for fuzzing. */
__thread long own;
long changed;

void _start(void) {
  changed = 42;
  __builtin_trap();
}
