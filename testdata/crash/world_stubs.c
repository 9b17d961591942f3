#include <unistd.h>

#include <caml/mlvalues.h>

/* Blocks for ever, and keeps the runtime lock meanwhile. */
value wait_for_reply(value unit) {
  for (;;)
    pause();
}
