/* Lays memory out as a cora VM does, and stops inside two runs of a trampoline.
   It has no collector: it only marks an object as collected. The argument names
   a mistake to make, or is "sound". */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef uint64_t word;
enum { IMMEDIATE = 1, FOREIGN, SYMBOL, BYTES, CONS, NATIVE, OTHER };
enum { CONS_KIND = 3, BYTES_KIND, VECTOR_KIND, CONTINUATION_KIND, NATIVE_KIND };
#define BOX(tag, payload) ((0x7ff8ull | (tag)) << 48 | (word)(payload))
#define UNBOX(w) ((word *)((w) << 16 >> 16))
#define EMPTY BOX(IMMEDIATE, 1)
enum { BLOCK = 4096, BLOCKS = 16384, VERSION = 70 };

struct vm;
typedef void code(struct vm *, int, word *);
struct frame { code *code; long label; word *start, *end; };
struct items { void *at; int length, room; };
struct arena {
  char *start;
  struct arena *next;
  long used;
  struct { int slot_size, filled; void *arena; char *first; word unused[2]; } rows[BLOCKS];
  long large;
};
struct collector { word phase, unused[19]; struct arena *small; word spare; struct arena *large; word version, more[6], allocated, trigger, rest[8]; };
struct __attribute__((packed)) node { struct node *children[4]; int key_size; word key[2], symbol, index; };
struct vm {
  struct frame running;
  struct items calls;
  word padding[2], *segment, *segment_end;
  struct items segments;
  word result;
  struct node *bindings;
  void *hash, *equal;
  struct items globals, packages, tries;
  struct collector *gc;
} *vm;

static const char *mode;
static long live_bytes;
word remembered;

static int is(const char *name) { return strcmp(mode, name) == 0; }

static struct arena *new_arena(int large) {
  struct arena *a = calloc(1, sizeof *a);
  a->start = mmap(0, (long)BLOCK * BLOCKS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  a->large = large;
  return a;
}

static word *allocate(word kind, int size) {
  struct arena *a = size < BLOCK ? vm->gc->small : vm->gc->large;
  int slot = size < BLOCK ? (size + 7) / 8 * 8 : (size + BLOCK - 1) / BLOCK * BLOCK;
  long row = a->used - 1;
  if (a->large || row < 0 || a->rows[row].slot_size != slot || a->rows[row].filled + slot > BLOCK) {
    row = a->used;
    for (int n = 0; n < slot; n += BLOCK) a->rows[a->used++].first = a->start + row * BLOCK;
    a->rows[row].slot_size = a->large ? 0 : slot;
  }
  word *object = (word *)(a->rows[row].first + a->rows[row].filled);
  a->rows[row].filled += slot;
  live_bytes += slot;
  object[0] = size | kind << 32 | (word)(VERSION % 64) << 40;
  return object;
}

static word number(double f) { word w; memcpy(&w, &f, 8); return w; }

static word symbol(const char *name) { return BOX(SYMBOL, strcpy((char *)calloc(1, 64) + 8, name) - 8); }

static word cons(word car, word cdr) {
  word *o = allocate(CONS_KIND, 24);
  o[1] = car, o[2] = cdr;
  return BOX(CONS, o);
}

static word string(const char *text) {
  word *o = allocate(BYTES_KIND, 13 + strlen(text));
  o[1] = strlen(text);
  strcpy((char *)o + 12, text);
  return BOX(BYTES, o);
}

static word native(code *f, int arguments) {
  word *o = allocate(NATIVE_KIND, 32);
  o[1] = arguments, o[2] = (word)f;
  return BOX(NATIVE, o);
}

static word define(const char *name, word value) {
  struct node *n = calloc(1, sizeof *n);
  n->children[vm->globals.length % 4] = vm->bindings;
  n->symbol = symbol(name), n->index = vm->globals.length;
  vm->bindings = n;
  return ((word *)vm->globals.at)[vm->globals.length++] = value;
}

static void push(struct frame f) { ((struct frame *)vm->calls.at)[vm->calls.length++] = f; }

static void call(word f, word argument) {
  word *slots = vm->running.end;
  slots[0] = f, slots[1] = argument;
  vm->running = (struct frame){(code *)UNBOX(f)[2], 0, slots, slots + 3};
}

__attribute__((noinline)) void coraRun(struct vm *co) {
  push((struct frame){0, 0, co->running.start, co->running.end});
  while (co->running.code) co->running.code(co, co->running.label, co->running.start);
}

static word serve_value, each_value, wait_value;

static void wait_for_line(struct vm *co, int label, word *R) {
  char c;
  printf("bytes %ld\nready\n", live_bytes);
  fflush(stdout);
  _exit(read(0, &c, 1) < 0);
}

/* A primitive that calls back, and so has safepoints within it. */
void each(struct vm *co, int label, word *R) {
  word total = cons(number(1), EMPTY);
  if (is("sound") || is("dangling")) R[2] = total, push(co->running);
  if (is("freed")) UNBOX(total)[0] -= 2ull << 40;
  if (is("global")) remembered = total, total = EMPTY;
  call(wait_value, number(5));
  coraRun(co);
  co->result = cons(co->result, total);
}

static void serve(struct vm *co, int label, word *R) {
  push((struct frame){serve, 1, R, co->running.end});
  call(each_value, R[1]);
}

int main(int argc, char **argv) {
  mode = argc > 1 ? argv[1] : "sound";
  vm = calloc(1, sizeof *vm);
  vm->segment = vm->running.start = vm->running.end = calloc(256, 8);
  vm->segment_end = vm->segment + 256;
  vm->segments = (struct items){&vm->segment, 1, 1};
  vm->calls.at = calloc(64, sizeof(struct frame)), vm->globals.at = calloc(64, 8);
  vm->hash = vm->equal = is;
  vm->gc = calloc(1, sizeof *vm->gc);
  *vm->gc = (struct collector){.small = new_arena(0), .large = new_arena(1), .version = VERSION, .allocated = 5000, .trigger = 4096};

  word *pages = allocate(VECTOR_KIND, 32 + 8 * 1000);
  pages[3] = 1000;
  for (int i = 0; i < 1000; i++) pages[4 + i] = string("a page of the shop");
  define("shop#pages", BOX(OTHER, pages));
  define("order-list", cons(cons(symbol("tea"), number(2)), cons(string("mug"), cons(BOX(IMMEDIATE, 2), cons(number(-0.5), EMPTY)))));
  serve_value = define("serve", native(serve, 1));
  each_value = define("each", native(each, 1));
  wait_value = define("wait", native(wait_for_line, 1));
  if (is("dangling")) UNBOX(pages[4 + 7])[0] -= 2ull << 40;
  call(serve_value, string("GET /"));
  coraRun(vm);
}
