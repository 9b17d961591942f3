/* Allocates and frees at random in several threads, and prints what glibc says of its own heap.

   The first argument picks a twist:
     idle      it does nothing
     blocked   brk fails, so that the main arena goes on in mappings
     sbrk      the program calls sbrk too, which leaves a gap in the main arena
     overrun   a chunk is overrun into the next header
     stale     a chunk in the thread's cache is written to
     binned    a chunk in a bin is written to

   It is a stub of an OCaml program, so that it runs with the glibc of each compiler. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <caml/mlvalues.h>

enum { THREADS = 4, SLOTS = 400, SHOWN = 40 };

static void *volatile slots[THREADS][SLOTS];
static pthread_barrier_t done;

static void churn(int thread, unsigned seed) {
  for (int i = 0; i < 4000; i++) {
    int slot = rand_r(&seed) % SLOTS, kind = rand_r(&seed) % 100;
    size_t size = 1 + rand_r(&seed) % (kind < 60 ? 120 : kind < 90 ? 2000 : kind < 99 ? 60000 : 900000);
    free(slots[thread][slot]);
    slots[thread][slot] = kind % 7 == 0 ? NULL : kind % 11 == 0 ? memalign(256, size) : malloc(size);
  }
  /* More than a cache takes, so that some go to a fast bin. */
  void *volatile small[40];
  for (int i = 0; i < 40; i++) small[i] = malloc(40);
  for (int i = 0; i < 40; i++) free(small[i]);
}

static void *work(void *argument) {
  int thread = (int)(long)argument;
  /* One arena outgrows its first heap. The pages are never touched. */
  for (int i = 0; thread == 1 && i < 700; i++) slots[thread][0] = malloc(100000);
  churn(thread, thread);
  pthread_barrier_wait(&done);
  for (;;) pause();
  return NULL;
}

static void damage(const char *twist) {
  size_t size = strcmp(twist, "stale") == 0 ? 200 : 70000;
  char *volatile chunk = malloc(size);
  slots[0][0] = malloc(size);
  size_t usable = malloc_usable_size(chunk);
  printf("victim %p\n", chunk);
  if (strcmp(twist, "overrun") == 0) {
    memset(chunk, 'x', usable + 8);
    return;
  }
  free(chunk);
  memset(chunk, 'x', 8);
}

static void rest(void) {
  printf("ready\n");
  fflush(stdout);
  for (;;) pause();
}

value churn_run(value argument) {
  const char *twist = String_val(argument);
  if (strcmp(twist, "idle") == 0) rest();
  /* Some compilers' headers are older than the glibc that their programs run with. */
  struct totals {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
  } (*totals)(void) = dlsym(RTLD_DEFAULT, "mallinfo2");
  mallopt(M_MMAP_THRESHOLD, 128 << 10);
  printf("twist %s\n", twist);

  if (strcmp(twist, "blocked") == 0) {
    mmap((void *)(((size_t)sbrk(0) + 4095) & ~4095UL), 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  } else if (strcmp(twist, "sbrk") == 0) {
    memset(sbrk(10000), 'x', 10000);
  }
  for (int i = 0; i < 40; i++) slots[0][0] = malloc(100000);
  pthread_barrier_init(&done, NULL, THREADS);
  for (long i = 1; i < THREADS; i++) pthread_create(&(pthread_t){0}, NULL, work, (void *)i);
  churn(0, 99);
  pthread_barrier_wait(&done);

  for (int thread = 0; thread < THREADS; thread++) {
    for (int i = 1; i < SHOWN; i++) {
      void *p = slots[thread][i];
      if (p != NULL) printf("held %p %zu\n", p, malloc_usable_size(p));
    }
  }
  void *volatile cached = malloc(500);
  printf("cached %p\n", cached);
  free(cached);
  struct totals t = totals();
  printf("arena %zu\nfree_chunks %zu\nfree_bytes %zu\nfast_bytes %zu\nmapped_chunks %zu\nmapped_bytes %zu\n",
         t.arena, t.ordblks + t.smblks, t.fordblks, t.fsmblks, t.hblks, t.hblkhd);
  if (strstr("overrun stale binned", twist) != NULL) damage(twist);
  rest();
  return Val_unit;
}
