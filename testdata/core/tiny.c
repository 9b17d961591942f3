/* The smallest program worth a core: a seed for fuzzing, and the subject of the
   stored snapshots. It needs no library. */
#ifndef WORDS
#define WORDS 2
#endif

const char constant[] = "a constant";
__thread long own;
long changed[WORDS];

void _start(void) {
  changed[0] = 42;
  changed[WORDS - 1] = 43;
  __builtin_trap();
}
