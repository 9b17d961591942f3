/* atomic_int and its kin are known without a header. */
