/* Usage: vm [FAULT | crowd N | grown]

   Builds four actors, with the named fault or with none, prints what a reader
   should find, and waits inside a "C call" of actor 4. */
#include "vm.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__thread Proc *tls_current_proc;
static VM *volatile g_sig_vm;
static const char *fault = "";

static const char *symbols[] = {"quote", "define", "lambda", "Box", "esc\033[2J"};

/* The lambda's code, from 20 to 40, lies inside main's and behind a jump to its end. */
enum { MAIN, SERVE, LAMBDA, IDLE };
static const char *functions[] = {"main", "serve", "lambda#2", "idle"};
static int starts[] = {0, 60, 20, 80};
static uint8_t code[100] = {[15] = 26, [16] = 40};

static int is(const char *name) { return strcmp(fault, name) == 0; }

static Val box(int tag, uint64_t payload) { return (Val)tag << 48 | (payload & 0xFFFFFFFFFFFF); }
static char *address(Val v) { return (char *)(v & 0xFFFFFFFFFFFF); }
static Val number(double d) { Val v; memcpy(&v, &d, 8); return v; }

/* New objects go at base + *used: in a heap, a message or a chunk. */
static char *base;
static int *used;

static void use(char *new_base, int *new_used) { base = new_base, used = new_used; }

static Val object(int tag, int type, int size, int length) {
  char *o = base + *used;
  *used += (size + 7) & ~7;
  memset(o, 0, size);
  o[0] = type;
  memcpy(o + 4, &length, 4);
  return box(tag, (uint64_t)o);
}

static void set(Val v, int word, Val field) { ((Val *)address(v))[word] = field; }

static Val cons(Val car, Val cdr) {
  Val v = object(PAIR, 1, 24, 0);
  set(v, 1, car), set(v, 2, cdr);
  return v;
}

static Val closure(int function, Val capture) {
  Val v = object(CLOSURE, 2, 24, function);
  set(v, 1, 1), set(v, 2, capture);
  return v;
}

static Val text(int tag, const char *s, int n) {
  Val v = tag == STRING ? object(tag, 3, 9 + n, n) : object(tag, 4, 8 + n, n);
  memcpy(address(v) + 8, s, n);
  return v;
}

static Val string(const char *s) { return text(STRING, s, strlen(s)); }

static Val range(int n) {
  Val list = box(NIL, 0);
  for (; n > 0; n--) list = cons(box(INT, n), list);
  return list;
}

static Val *slot(Proc *p, int i) { return (Val *)(p->mem + p->mem_size) + i; }
static Val push(Proc *p, Val v) { return *slot(p, --p->sp) = v; }

/* Pushes a frame's header, after its n arguments. */
static void call(Proc *p, Val callee, int n, int return_pc, int pc) {
  int fp = p->sp;
  push(p, callee), push(p, box(INT, return_pc)), push(p, box(INT, p->fp)), push(p, box(INT, fp + n));
  p->fp = fp, p->pc = pc;
}

static Proc *spawn(VM *vm, int state, int size) {
  Proc *p = vm->procs[vm->next_pid] = calloc(1, sizeof *p);
  p->pid = vm->next_pid++, p->state = state, p->wait_fd = -1;
  p->code = vm->code, p->fn_table = vm->fn_table;
  p->mem = calloc(1, p->mem_size = size + FIRST_CHUNK), p->heap_ptr = FIRST_CHUNK;
#if LAYOUT == 'B'
  p->gc_ck_head.cap = FIRST_CHUNK, p->gc_ck_cur = &p->gc_ck_head;
#endif
  use(p->mem, &p->heap_ptr);
  return p;
}

/* An actor spawned by function id has no callee, and four slots that were never written. */
static Proc *spawn_by_id(VM *vm, int state, int size, int pc) {
  Proc *p = spawn(vm, state, size);
  p->sp = -4;
  call(p, box(NIL, 0), -4, -1, pc);
  return p;
}

static struct message *post(Proc *p) {
  struct message *m = calloc(1, sizeof *m + 256);
  *(p->mbox_frag_tail ? &p->mbox_frag_tail->next : &p->mbox_frag_head) = m;
  p->mbox_frag_tail = m, p->mbox_count++;
  use(m->objects, &m->size);
  return m;
}

#define SEND(p, value) do { struct message *m = post(p); m->root = (value); } while (0)

static void send_every_kind(Proc *p) {
  SEND(p, cons(box(SYMBOL, 3), cons(box(INT, 3), cons(box(INT, -4), box(NIL, 0)))));
  SEND(p, string("hello\n"));
  p->mbox_frag_tail->size = 15; /* a message's size is not rounded up */
  SEND(p, text(BYTES, "\0\xff", 2));
  SEND(p, cons(box(PID, 2), box(TRUE, 0)));
  SEND(p, closure(LAMBDA, box(FALSE, 0)));
  SEND(p, box(FUNCTION, IDLE));
  SEND(p, cons(number(3), cons(number(0.1), cons(number(-INFINITY), box(NIL, 0)))));
  SEND(p, box(SYMBOL, 4));
}

/* Actor 1 holds a list and a string, and has garbage. Most faults are its. */
static Proc *spawn_server(VM *vm, Val foreign) {
  Proc *p = spawn_by_id(vm, RECEIVING, 1 << 16, 45);
  p->gc_to = calloc(1, p->mem_size);
  Val garbage = string("garbage"), name = string("a name, which is rather long");
  Val list = push(p, range(is("grown") ? 2000 : 100));
  call(p, box(FUNCTION, SERVE), 1, 45, 70);
  Val pair = push(p, cons(name, list));
  printf("name 0x%lx\nlist %p\n", name, address(list));

  if (is("semispace")) set(pair, 1, box(PAIR, (uint64_t)p->gc_to + FIRST_CHUNK));
  if (is("foreign")) push(p, foreign);
  if (is("freed")) set(pair, 1, box(STRING, (uint64_t)malloc(4096) + 16));
  if (is("first-chunk")) push(p, box(PAIR, (uint64_t)p->mem));
  if (is("wild")) push(p, box(PAIR, 4096));
  if (is("interior")) set(pair, 1, name + 16);
  if (is("forwarded") || is("collecting")) address(name)[1] = 1;
  if (is("overrun")) memset(address(garbage) + 8, 'x', 10);
  if (is("cycle")) set(list, 2, list);
  if (is("bounds")) p->heap_ptr = 1 << 30;
  if (is("collecting")) {
    use(p->gc_to, &p->gc_to_size);
    p->state = RUNNING, p->gc_to_size = FIRST_CHUNK;
    char *copy = address(string("a name, which is rather long"));
    memcpy(address(name) + 2, &copy, 8);
  }
  send_every_kind(p);
  if (is("mailbox-loop")) p->mbox_frag_tail->next = p->mbox_frag_head;
  return p;
}

static void wait_for_input(void) {
  puts("ready");
  fflush(stdout);
  getchar();
}

/* What actor 4 has called. It has made a string, which only this frame holds. */
__attribute__((noinline)) void native_function(Proc *p) {
#if LAYOUT == 'B'
  Val old = *slot(p, p->sp);
  p->in_ccall = 1;
  use(p->mem, &p->gc_ck_head.used);
#endif
  volatile Val made = string("made in C");
#if LAYOUT == 'B'
  struct chunk *more = p->gc_ck_cur = p->gc_ck_head.next = calloc(1, sizeof *more + 4096);
  more->cap = 4096;
  use((char *)(more + 1), &more->used);
  cons(made, old);
  p->gc_ck_total = p->gc_ck_head.used + more->used;
  if (is("heap-to-arena") || is("converging")) set(old, 1, made);
  p->gc_ck_converge = is("converging");
#elif LAYOUT == 'A'
  p->gc_roots = malloc(8);
  if (!is("unrooted")) p->gc_roots[p->gc_root_count++] = made;
#endif
  wait_for_input();
  (void)made;
}

__attribute__((noinline)) void vm_step(Proc *p) {
  tls_current_proc = p;
  native_function(p);
  tls_current_proc = NULL;
}

int main(int argc, char **argv) {
  if (argc > 1) fault = argv[1];
  VM *vm = g_sig_vm = calloc(1, sizeof *vm);
  *vm = (VM){
      .procs = calloc(1 << 20, 8), .procs_cap = 1 << 20, .code = code, .code_len = sizeof code,
      .fn_table = starts, .fn_count = 4, .fn_names = functions, .fn_names_count = 4, .symbols = symbols, .sym_count = 5,
  };

  Proc *parent = spawn_by_id(vm, WAITING_IO, 512, 50); /* in main, past the lambda */
  parent->wait_fd = 7;
  Val inherited = push(parent, closure(LAMBDA, box(INT, 1)));
  spawn_server(vm, inherited);
  vm->next_pid++; /* actor 2 has ended */

  Proc *child = spawn(vm, RECEIVING, 512);
  push(child, box(INT, 1));
  call(child, is("stale-parent") ? inherited : box(NIL, 0), 1, -1, 30);

  Proc *caller = spawn_by_id(vm, RUNNING, 512, 65);
  for (int n = is("crowd") ? atoi(argv[2]) : 0; n > 0; n--) {
    Proc *p = spawn_by_id(vm, RECEIVING, 512, 85);
    push(p, range(3));
    SEND(p, box(INT, n));
  }
  use(caller->mem, &caller->heap_ptr);
  push(caller, range(1));
  vm_step(caller);
  return 0;
}
