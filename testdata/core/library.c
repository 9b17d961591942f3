/* The shared library of subject.c. */
#include <stdint.h>

#ifndef LIBRARY_GREETING
#define LIBRARY_GREETING "a constant of the library"
#endif

__thread uint64_t library_padding[3] = {1};
__thread uint64_t library_own;

uint64_t *library_slot(void) { return &library_own; }

const char *library_constant(void) { return LIBRARY_GREETING; }
