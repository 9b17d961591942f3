/* A C program that embeds OCaml, and exports none of its symbols. */
#include <caml/callback.h>

int main(int argc, char **argv) {
  caml_startup(argv);
  return 0;
}
