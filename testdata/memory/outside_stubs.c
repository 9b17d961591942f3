/* A small C library in the manner of sqlite: each cursor is on a doubly linked
   list of its store, so that every chunk can be reached from every other. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <caml/alloc.h>
#include <caml/custom.h>
#include <caml/memory.h>
#include <caml/mlvalues.h>

struct store { struct cursor *cursors; char *pages; };
struct cursor { struct cursor *next, *previous; struct store *store; char *rows; };

/* What the chunks made since the last call of outside_taken take, headers included. */
static long taken;

static void *filled(size_t size, int byte) {
  void *p = memset(malloc(size), byte, size);
  taken += malloc_usable_size(p) + 8;
  return p;
}

value outside_taken(value unit) {
  long bytes = taken;
  taken = 0;
  return Val_long(bytes);
}

/* The finaliser is never run: the program does not collect once it has dropped a cursor. */
static void finalise(value block) { abort(); }

static struct custom_operations store_ops = {.identifier = "outside.store"};
static struct custom_operations cursor_ops = {.identifier = "outside.cursor", .finalize = finalise};

#define Pointer(block) (*(void **)Data_custom_val(block))

static value wrap(struct custom_operations *ops, void *pointer) {
  value block = caml_alloc_custom(ops, sizeof pointer, 0, 1);
  Pointer(block) = pointer;
  return block;
}

value outside_store(value size) {
  struct store *store = filled(sizeof *store, 0);
  store->pages = filled(Long_val(size), 1);
  return wrap(&store_ops, store);
}

value outside_cursor(value block, value size) {
  struct store *store = Pointer(block);
  struct cursor *cursor = filled(sizeof *cursor, 0);
  cursor->store = store;
  cursor->next = store->cursors;
  if (cursor->next != NULL) cursor->next->previous = cursor;
  store->cursors = cursor;
  cursor->rows = filled(Long_val(size), 2);
  return wrap(&cursor_ops, cursor);
}

/* Two abstract blocks with a chunk each, both of which point to a third. */
value outside_twins(value size) {
  CAMLparam0();
  CAMLlocal2(pair, twin);
  char *shared = filled(Long_val(size), 3);
  pair = caml_alloc_tuple(2);
  for (int i = 0; i < 2; i++) {
    char **own = filled(sizeof *own, 0);
    *own = shared;
    twin = caml_alloc(1, Abstract_tag);
    Field(twin, 0) = (value)own;
    Store_field(pair, i, twin);
  }
  CAMLreturn(pair);
}

value outside_tagged(value size) { return (value)filled(Long_val(size), 4) | 1; }

void *outside_cache;

value outside_remember(value size) {
  void **cell = filled(Long_val(size), 5);
  *cell = outside_cache;
  outside_cache = cell;
  return Val_unit;
}

value outside_leak(value size) {
  char *volatile chunk = filled(Long_val(size), 0);
  memcpy(chunk, "lost and gone", 14);
  return Val_unit;
}

/* Frees all but each tenth of some chunks, which keep the rest from being returned. */
value outside_fragment(value count, value size) {
  void **chunks = calloc(Long_val(count), sizeof *chunks);
  for (long i = 0; i < Long_val(count); i++) chunks[i] = filled(Long_val(size), 6);
  for (long i = 0; i < Long_val(count); i++) {
    if (i % 10 == 9) continue;
    taken -= malloc_usable_size(chunks[i]) + 8;
    free(chunks[i]);
    chunks[i] = NULL;
  }
  return wrap(&store_ops, chunks);
}

value outside_map(value size) {
  memset(mmap(NULL, Long_val(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 7, Long_val(size));
  return Val_unit;
}

value outside_overrun(value unit) {
  char *volatile chunk = malloc(70000);
  outside_cache = malloc(70000);
  memset(chunk, 'x', malloc_usable_size(chunk) + 8);
  return caml_copy_nativeint((intnat)chunk);
}
