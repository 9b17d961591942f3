/* An allocator to preload in place of glibc's. It never frees. */
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

static char *region;
static atomic_size_t used;

void *malloc(size_t size) {
  if (region == NULL) region = mmap(NULL, 1 << 28, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  size_t *head = (size_t *)(region + atomic_fetch_add(&used, (size + 31) & ~(size_t)15));
  head[0] = size;
  return head + 2;
}

void *calloc(size_t count, size_t size) { return malloc(count * size); }

void *realloc(void *old, size_t size) {
  void *new = malloc(size);
  size_t had = old == NULL ? 0 : ((size_t *)old)[-2];
  return old == NULL ? new : memcpy(new, old, had < size ? had : size);
}

void free(void *p) { (void)p; }
