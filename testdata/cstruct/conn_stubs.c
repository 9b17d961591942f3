/* One custom block that points to a struct, and one that holds its own. */
#include "conn.h"

#include <caml/alloc.h>
#include <caml/custom.h>
#include <caml/memory.h>
#include <stdlib.h>

static struct custom_operations conn_ops = {.identifier = "demo.conn"};
static struct custom_operations vertex_ops = {.identifier = "demo.vertex"};

struct conn *last_conn;

value conn_open(value on_close) {
  struct conn *c = last_conn = malloc(sizeof *c);
  *c = (struct conn){true, 2.5, 443, "example.org", OPEN, 5, on_close};
  caml_register_generational_global_root(&c->on_close);
  value block = caml_alloc_custom(&conn_ops, sizeof c, 0, 1);
  *(struct conn **)Data_custom_val(block) = c;
  return block;
}

value conn_address(value unit) { return caml_copy_nativeint((intnat)last_conn); }

value conn_vertex(value unit) {
  value block = caml_alloc_custom(&vertex_ops, sizeof(struct vertex), 0, 1);
  *(struct vertex *)Data_custom_val(block) = (struct vertex){1, 0.1f, {255, 128, 0, 255}, "origin"};
  return block;
}
