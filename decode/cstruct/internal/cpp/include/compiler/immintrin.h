#if !defined __x86_64__ && !defined __i386__
#error the types of SSE and AVX exist only on x86_64 and i386
#endif
#ifndef __IMMINTRIN_H
#define __IMMINTRIN_H
#define __VECTORS(name, bytes)                                \
  typedef float name __attribute__((vector_size(bytes)));     \
  typedef double name##d __attribute__((vector_size(bytes))); \
  typedef long long name##i __attribute__((vector_size(bytes)));
typedef long long __m64 __attribute__((vector_size(8)));
__VECTORS(__m128, 16)
__VECTORS(__m256, 32)
__VECTORS(__m512, 64)
#undef __VECTORS
#endif
