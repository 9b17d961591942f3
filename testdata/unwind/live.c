/* Each function takes values that it uses after its call, and values that it is done with by then.
   The innermost call aborts. A live value is 0x11fe00000000 plus its function's number times 256,
   plus its own number. A dead one starts with 0xdead. */
#include <stdlib.h>

#define CALLED __attribute__((noinline))
typedef unsigned long word;

static volatile word sink;
static volatile int always = 1;
CALLED word live(int n) { sink = 0x11fe00000000 + n; return sink; }
CALLED word dead(void) { sink = 0xdead00000000; return sink; }
CALLED void use(word w) { sink = w; }
CALLED void stop(void) { if (always) abort(); }

CALLED void plain(void) {
  word a = live(0x100), gone = dead();
  use(a), use(gone), use(gone);
  stop();
  use(a);
}

/* More values than any processor has registers for. */
CALLED void crowded(void) {
#define EACH(f) f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13)
#define TAKE(n) word v##n = live(0x200 + n);
#define USE(n) use(v##n);
  EACH(TAKE)
  plain();
  EACH(USE)
}

CALLED void branching(void) {
  word a = live(0x300), b = live(0x301), again = dead();
  use(a), use(again), use(again);
  crowded();
  again = sink;
  for (int i = 0; i < always; i++) use(again);
  if (always) use(a); else sink = b;
  use(again);
}

CALLED void pointing(void) {
  word *read = (word *)live(0x400), *written = (word *)live(0x401), gone = dead();
  use(0), use(gone);
  branching();
  written[3] = read[always];
}

/* These link a local into a chain. Some can return without taking it out. */
struct link { word *variable; struct link *next; };
struct context { word before[3000]; struct link *links; };
#define LINK(l, x) word x = 0; struct link l = {&x, c->links}; c->links = &l
#define UNLINK(l) c->links = l.next

word balanced(struct context *c, word n) {
  if (n == 7) return 7;
  LINK(l, x);
  use(n);
  if (n) { UNLINK(l); return 0; }
  use(x);
  UNLINK(l);
  return x;
}

word nested(struct context *c, word n) {
  LINK(outer, x);
  while (n--) { LINK(inner, y); use(n); use(y); UNLINK(inner); use(x); }
  UNLINK(outer);
  return x;
}

word returns_early(struct context *c, word n) {
  LINK(l, x);
  use(n);
  if (sink) return x;
  use(x);
  UNLINK(l);
  return 0;
}

word never_unlinks(struct context *c) {
  LINK(l, x);
  use(1);
  return x;
}

int main(void) {
  word kept = live(0x500); /* the others save its register, and restore it without using it */
  pointing();
  use(kept);
  return 0;
}
