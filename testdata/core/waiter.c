/* A process that would notice a careless reader. Its threads wait in the calls
   that Linux does not restart, and it maps memory that it has not touched. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, MB = 1 << 20, HOUR = 3600, GUARD_INSTALL = 102 };

static int interruptions, poller, pair[2];
static pthread_barrier_t started;

static long wait_once(long how) {
  struct epoll_event event;
  struct timespec hour = {HOUR, 0};
  sigset_t set;
  char byte;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR2);
  if (how == 0) return epoll_wait(poller, &event, 1, HOUR * 1000);
  if (how == 1) return sigtimedwait(&set, NULL, &hour);
  return recv(pair[0], &byte, 1, 0);
}

static void *waiter(void *how) {
  printf("waiter %ld\n", syscall(SYS_gettid));
  pthread_barrier_wait(&started);
  for (;;)
    if (wait_once((long)how) < 0 && errno == EINTR) __atomic_add_fetch(&interruptions, 1, __ATOMIC_SEQ_CST);
  return NULL;
}

static void handle(int n) {}

static uint64_t *map(const char *name, size_t size, int flags, int fd) {
  uint64_t *p = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
  madvise(p, size, MADV_NOHUGEPAGE);
  printf("%s %p\n", name, (void *)p);
  return p;
}

static void map_all(void) {
  /* The word at 8 MB is in the shared memory, but not in this process's page tables. */
  uint64_t *shared = map("shared", 64 * MB, MAP_SHARED, -1);
  shared[0] = shared[MB] = 0xfeed;
  madvise(shared + MB, PAGE, MADV_DONTNEED);

  uint64_t word = 0xf11e;
  int fd = open("data", O_RDWR | O_CREAT, 0666);
  if (pwrite(fd, &word, 8, 8 * MB) == 8) map("file", 16 * MB, MAP_PRIVATE, fd)[0] = 0xfeed;
  printf("file-fd %d\n", fd);

  /* Pages 0 and 2 are guards, and only pages 1, 3 and 4 are resident. */
  uint64_t *guarded = map("guarded", MB, MAP_PRIVATE, -1);
  for (int page = 1; page < 5; page++) guarded[page * PAGE / 8] = page;
  int guards = !madvise(guarded, PAGE, GUARD_INSTALL) && !madvise(guarded + 2 * PAGE / 8, PAGE, GUARD_INSTALL);
  madvise(guarded + 2 * PAGE / 8, PAGE, MADV_DONTNEED);
  printf("guards %d\nzero %lu\n", guards, *(volatile uint64_t *)(guarded + 9 * PAGE / 8));
}

static void open_sockets(void) {
  struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof at;
  int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
  bind(server, (void *)&at, size);
  listen(server, 1);
  getsockname(server, (void *)&at, &size);
  connect(client, (void *)&at, size);
  int port = ntohs(at.sin_port);
  getsockname(client, (void *)&at, &size);
  printf("fd %d tcp 127.0.0.1:%d, listening\n", server, port);
  printf("fd %d tcp 127.0.0.1:%d -> 127.0.0.1:%d\n", client, ntohs(at.sin_port), port);

  struct timeval hour = {HOUR, 0};
  socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
  setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof hour);
  poller = epoll_create1(0);
  printf("fd 0 pipe\nfd %d unix\nfd %d eventpoll\n", pair[0], poller);
}

int main(void) {
  pthread_t t;
  map_all();
  open_sockets();
  signal(SIGUSR1, handle);
  pthread_barrier_init(&started, NULL, 4);
  for (long how = 0; how < 3; how++) pthread_create(&t, NULL, waiter, (void *)how);
  pthread_barrier_wait(&started);
  do {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("monotonic %ld\n", now.tv_sec * 1000000000 + now.tv_nsec);
    printf("interruptions %d\nready\n", __atomic_load_n(&interruptions, __ATOMIC_SEQ_CST));
    fflush(stdout);
  } while (getchar() != EOF);
}
