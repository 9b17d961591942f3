/* The fields that camlscope reads from a tinyactor VM without DWARF. They go by
   the VM's own names; each gap stands for fields that are never read. */

struct VM {
  void *procs;
  int procs_count, procs_cap;
  void *gap1[2];
  int gap2[4], next_pid, gap3;
  void *code;
  int code_len;
  void *fn_table;
  int fn_count, gap4[2], main_pid, gap5[2];
  void *fn_names;
  int fn_names_count;
  void *symbols;
  int sym_count;
};

#ifdef __aarch64__
#define MUTEX_WORDS 6
#else
#define MUTEX_WORDS 5
#endif

#define MEMORY_AND_MAILBOX \
  void *code, *fn_table;   \
  int gap2;                \
  void *mem;               \
  int mem_size, heap_ptr;  \
  void *mbox_frag_head, *gap3; \
  int mbox_count;          \
  long mutex[MUTEX_WORDS]; \
  int peek_index;          \
  void *gap4[3]

struct ProcA {
  int pid, state, pc, sp, fp, gap1[2];
  MEMORY_AND_MAILBOX;
  int gap5[25], wait_fd;
  long gap6[2];
  void *gc_roots;
  int gc_root_count;
  void *gc_to;
  int gc_to_size;
  void *next_retired;
};

struct ProcB {
  int pid, state, pc, sp, fp, gap1[5];
  MEMORY_AND_MAILBOX;
  int gap5[89], wait_fd;
  long gap6[3];
  int gap7[2], gc_gate;
  void *gc_to;
  int gap8, gc_to_size;
  struct { void *next; int used, cap; } gc_ck_head;
  void *gc_ck_cur;
  int gc_ck_total, in_ccall, gc_ck_converge, gc_ck_promote, gap9;
  void *next_retired;
};
