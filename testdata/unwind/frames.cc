// Stops in one kind of frame after another. Before each stop it prints the
// return addresses that the C library's own unwinder finds.
#include <alloca.h>
#include <csignal>
#include <cstdio>
#include <execinfo.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))
static volatile int calls; // a store after a call keeps it from being a tail call

extern "C" KEEP void stop() {
  void *returns[64];
  int n = backtrace(returns, 64);
  for (int i = 1; i < n; i++) printf("return %p\n", returns[i]);
  puts("ready");
  fflush(stdout);
  getchar();
  calls = calls + 1;
}

static inline __attribute__((always_inline)) void inlined() {
  printf("line %d\n", __LINE__); stop();
  calls = calls + 1;
}

namespace shop {
template <class T> struct Cart {
  // With both an aligned and a variable-sized local, the frame needs a DWARF expression.
  KEEP static void checkout(int n, int, int, int, int, int, int onStack) {
    alignas(128) volatile char aligned[128];
    aligned[0] = *static_cast<volatile char *>(alloca(n)) = onStack;
    printf("caller %d\n", __LINE__); inlined();
    calls = aligned[0];
  }
};
} // namespace shop

extern "C" KEEP void handler(int signal) {
  stop();
  calls = signal;
}

extern "C" KEEP void quiet_handler(int) {
  puts("ready");
  fflush(stdout);
  calls = pause();
}

extern "C" KEEP void call(void (*volatile function)()) {
  function();
  calls = calls + 1;
}

int main(int argc, char **) {
  shop::Cart<int>::checkout(argc * 100, 0, 0, 0, 0, 0, argc);

  static char other[1 << 16];
  stack_t stack = {other, 0, sizeof other};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGUSR1, &action, nullptr);
  raise(SIGUSR1);

  signal(SIGSEGV, quiet_handler);
  call(nullptr);
  return calls;
}
