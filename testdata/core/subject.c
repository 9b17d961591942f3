/* A process that says where things are, so that a reader can be checked
   against it. Its argument chooses what it does besides. */
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef GREETING
#define GREETING "a constant of the executable"
#endif

enum { MB = 1 << 20, WORKERS = 2 };

const char constant[] = GREETING;
uint64_t changed = 1;
uint64_t zeroed[4096];
__thread uint64_t own;
uint64_t *library_slot(void);
const char *library_constant(void);

static pthread_barrier_t started;
static int signals;
static sigjmp_buf recovery;

static void describe_thread(void) {
  own = *library_slot() = syscall(SYS_gettid);
  printf("thread %lu %p %p %p\n", own, (void *)&own, (void *)library_slot(), __builtin_frame_address(0));
}

static void *worker(void *arg) {
  describe_thread();
  pthread_barrier_wait(&started);
  for (;;) pause();
  return arg;
}

static void *nothing(void *arg) { return arg; }

static void *churn(void *arg) {
  for (pthread_t t;; usleep(50))
    if (pthread_create(&t, NULL, nothing, NULL) == 0) pthread_join(t, NULL);
  return arg;
}

/* A parent cannot be stopped while it waits for the child of vfork. */
static void *stuck(void *arg) {
  if (vfork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sleep(120);
    _exit(0);
  }
  return arg;
}

static void *serve(void *arg) {
  for (;;) {
    printf("signals %d\nready\n", __atomic_load_n(&signals, __ATOMIC_SEQ_CST));
    fflush(stdout);
    if (getchar() == EOF) exit(0);
    changed++;
  }
  return arg;
}

static void count(int n) { __atomic_add_fetch(&signals, 1, __ATOMIC_SEQ_CST); }
static void recover(int n) { siglongjmp(recovery, 1); }
static void reraise(int n) { signal(n, SIG_DFL); raise(n); }

__attribute__((noinline)) void *fault(void *addr) {
  *(volatile int *)addr = 1;
  return NULL;
}

static uint64_t *map(const char *name, size_t size, int flags) {
  uint64_t *p = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
  madvise(p, size, MADV_NOHUGEPAGE);
  p[0] = p[size / 16] = p[size / 8 - 1] = 0xfeed;
  printf("%s %p\n", name, (void *)p);
  return p;
}

/* end handles the arguments that end the program by themselves. */
static void end(const char *how) {
  pthread_t t;
  if (!strcmp(how, "exit")) exit(7);
  if (!strcmp(how, "abort")) abort();
  if (!strcmp(how, "fault")) {
    pthread_create(&t, NULL, fault, (void *)0x18);
    pthread_join(t, NULL);
  }
  if (!strncmp(how, "reraise", 7)) {
    struct sigaction action = {.sa_handler = reraise, .sa_flags = how[7] ? SA_NODEFER : 0};
    sigaction(SIGSEGV, &action, NULL);
    fault((void *)0x18);
  }
  if (!strncmp(how, "recover", 7)) {
    signal(SIGSEGV, recover);
    if (!sigsetjmp(recovery, 1)) fault((void *)0x18);
    if (how[7]) reraise(SIGSEGV);
    exit(0);
  }
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  pthread_t t;
  changed = 42;
  zeroed[4095] = 43;
  printf("constant %p\nlibrary %p\nfault %p\nchanged %p\n", (void *)constant, (void *)library_constant(), (void *)fault, (void *)&changed);
  map("sparse", 16 * MB, MAP_PRIVATE);
  map("shared", MB, MAP_SHARED);
  madvise(map("secret", MB, MAP_PRIVATE), MB, MADV_DONTDUMP);
  printf("reserved %p\n", mmap(NULL, 4 * MB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, MB / 4);
  pthread_barrier_init(&started, NULL, WORKERS + 1);
  describe_thread();
  for (int i = 0; i < WORKERS; i++) pthread_create(&t, &small, worker, NULL);
  pthread_barrier_wait(&started);
  signal(SIGRTMIN + 4, count);
  printf("counted %d\n", SIGRTMIN + 4);
  fflush(stdout);

  end(mode);
  if (!strcmp(mode, "churn"))
    for (int i = 0; i < 3; i++) pthread_create(&t, &small, churn, NULL);
  if (!strcmp(mode, "stuck")) pthread_create(&t, &small, stuck, NULL);
  if (!strcmp(mode, "headless")) {
    pthread_create(&t, &small, serve, NULL);
    syscall(SYS_exit, 0);
  }
  serve(NULL);
}
