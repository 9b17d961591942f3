/* Nothing in <float.h> bears on a layout. */
