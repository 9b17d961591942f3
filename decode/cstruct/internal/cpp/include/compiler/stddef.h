/* size_t, ptrdiff_t, wchar_t and offsetof are known without a header. */
#ifndef _STDDEF_H
#define _STDDEF_H
#define NULL ((void *)0)
typedef struct {
  long long __ll __attribute__((aligned(__alignof__(long long))));
  long double __ld __attribute__((aligned(__alignof__(long double))));
} max_align_t;
#endif
