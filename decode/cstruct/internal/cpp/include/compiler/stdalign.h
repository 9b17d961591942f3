/* alignas and alignof are keywords here, as in C23. */
