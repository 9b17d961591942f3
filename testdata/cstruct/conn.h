/* What the stubs of conn.ml keep in their custom blocks. */
#include <caml/mlvalues.h>
#include <stdbool.h>
#include <stdint.h>

enum state { IDLE, OPEN, CLOSED };

struct conn {
  bool secure;
  double timeout;
  uint16_t port;
  const char *host;
  enum state state;
  unsigned retries : 3;
  value on_close;
};

struct vertex {
  float x, y;
  uint8_t colour[4];
  char label[8];
};
