/* A model of the memory of a tinyactor VM. It runs no bytecode: it only lays
   structs out where a real VM has them, which the assertions below pin down.

   LAYOUT is 'A', 'B' or 'C'. With SHIFTED, Proc has a field that moves all the others. */
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t Val;

/* Layout C moved the tags. */
enum { INT = LAYOUT == 'C' ? 0xFFF1 : 0xFF00, NIL, TRUE, FALSE, SYMBOL, PAIR, PID, CLOSURE, STRING, BYTES, FUNCTION };
enum { RUNNING, RECEIVING, WAITING_IO };
enum { FIRST_CHUNK = LAYOUT == 'B' ? 256 : 0 };

struct message { struct message *next; int size; Val root; char objects[]; };
struct chunk { struct chunk *next; int used, cap; };

#define SKIP(name, bytes) char name[bytes]

typedef struct Proc {
  int pid, state, pc, sp, fp;
  SKIP(a, LAYOUT == 'A' ? 12 : 20);
#ifdef SHIFTED
  SKIP(shift, 24);
#endif
  uint8_t *code;
  int *fn_table;
  SKIP(b, 8);
  char *mem;
  int mem_size, heap_ptr;
  struct message *mbox_frag_head, *mbox_frag_tail;
  int mbox_count;
  pthread_mutex_t lock;
  int peek_index;
  SKIP(c, LAYOUT == 'A' ? 128 : 384);
  int wait_fd;
#if LAYOUT == 'A'
  SKIP(d, 16);
  Val *gc_roots;
  int gc_root_count;
  char *gc_to;
  int gc_to_size;
#elif LAYOUT == 'B'
  SKIP(d, 32);
  int gc_gate;
  char *gc_to;
  SKIP(e, 4);
  int gc_to_size;
  struct chunk gc_ck_head, *gc_ck_cur;
  int gc_ck_total, in_ccall, gc_ck_converge, gc_ck_promote;
  SKIP(f, 8);
#else
  char *gc_to;
  int gc_to_size;
  void *ccall;
#endif
  void *next_retired;
} Proc;

typedef struct VM {
  Proc **procs;
  int procs_count, procs_cap;
  SKIP(a, 32);
  int next_pid;
  uint8_t *code;
  int code_len;
  int *fn_table;
  int fn_count;
  SKIP(b, 8);
  int main_pid;
  SKIP(c, 8);
  const char **fn_names;
  int fn_names_count;
  const char **symbols;
  int sym_count;
} VM;

#define AT(type, field, offset) _Static_assert(offsetof(type, field) == (offset), #field)
AT(VM, next_pid, 48); AT(VM, code, 56); AT(VM, fn_table, 72); AT(VM, main_pid, 92);
AT(VM, fn_names, 104); AT(VM, symbols, 120);
#if defined __x86_64__ && !defined SHIFTED && LAYOUT == 'A'
AT(Proc, code, 32); AT(Proc, mem, 56); AT(Proc, mbox_count, 88); AT(Proc, peek_index, 136);
AT(Proc, wait_fd, 268); AT(Proc, gc_roots, 288); AT(Proc, gc_to, 304); AT(Proc, next_retired, 320);
#elif defined __x86_64__ && !defined SHIFTED && LAYOUT == 'B'
AT(Proc, code, 40); AT(Proc, mem, 64); AT(Proc, mbox_count, 96); AT(Proc, peek_index, 144);
AT(Proc, wait_fd, 532); AT(Proc, gc_gate, 568); AT(Proc, gc_to, 576); AT(Proc, gc_to_size, 588);
AT(Proc, gc_ck_head, 592); AT(Proc, in_ccall, 620); AT(Proc, next_retired, 640);
#endif
