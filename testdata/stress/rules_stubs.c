/* Each fault that "run --stress" finds, as bad_NAME, and its sound twin, as
   good_NAME. The line that the finding must give has the comment "at NAME". */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <caml/alloc.h>
#include <caml/bigarray.h>
#include <caml/callback.h>
#include <caml/custom.h>
#include <caml/fail.h>
#include <caml/memory.h>
#include <caml/mlvalues.h>
#include <caml/threads.h>

#define OUT_OF_LINE __attribute__((noinline, noclone))

/* A value held across an allocation. */

value bad_cons(value head, value tail) {
  value cell = caml_alloc_small(2, 0); /* at cons */
  Field(cell, 0) = head;
  Field(cell, 1) = tail;
  return cell;
}

value good_cons(value head, value tail) {
  CAMLparam2(head, tail);
  value cell = caml_alloc_small(2, 0);
  Field(cell, 0) = head;
  Field(cell, 1) = tail;
  CAMLreturn(cell);
}

value bad_local(value n) {
  CAMLparam1(n);
  CAMLlocal1(pair);
  value first = caml_copy_string("first");
  pair = caml_alloc_tuple(2); /* at local */
  Store_field(pair, 0, first);
  Store_field(pair, 1, n);
  CAMLreturn(pair);
}

/* An integer needs no root, and neither does the last block to be made. */
value good_local(value n) {
  CAMLparam0();
  CAMLlocal1(first);
  first = caml_copy_string("first");
  value pair = caml_alloc_tuple(2);
  Store_field(pair, 0, first);
  Store_field(pair, 1, n);
  CAMLreturn(pair);
}

/* The seventh argument arrives on the stack. */
value bad_seventh(value a, value b, value c, value d, value e, value f, value last) {
  value some = caml_alloc_small(1, 0); /* at seventh */
  Field(some, 0) = last;
  return some;
}

value good_seventh(value a, value b, value c, value d, value e, value f, value last) {
  CAMLparam1(last);
  value some = caml_alloc_small(1, 0);
  Field(some, 0) = last;
  CAMLreturn(some);
}

value bad_seventh_bytecode(value *v, int n) { return bad_seventh(v[0], v[1], v[2], v[3], v[4], v[5], v[6]); }
value good_seventh_bytecode(value *v, int n) { return good_seventh(v[0], v[1], v[2], v[3], v[4], v[5], v[6]); }

static OUT_OF_LINE value box(double x) { return caml_copy_double(x + 1); }

value bad_helper(value cell) {
  value boxed = box(1); /* at helper */
  Store_field(cell, 0, boxed);
  return Val_unit;
}

value good_helper(value cell) {
  CAMLparam1(cell);
  value boxed = box(1);
  Store_field(cell, 0, boxed);
  CAMLreturn(Val_unit);
}

value bad_array(value f) {
  CAMLparam1(f);
  value args[2];
  args[0] = caml_copy_string("a");
  args[1] = caml_copy_string("b"); /* at array */
  CAMLreturn(caml_callbackN(f, 2, args));
}

value good_array(value f) {
  CAMLparam1(f);
  CAMLlocalN(args, 2);
  args[0] = caml_copy_string("a");
  args[1] = caml_copy_string("b");
  CAMLreturn(caml_callbackN(f, 2, args));
}

/* An inner pointer. */

value bad_inner(value s) {
  CAMLparam1(s);
  const char *text = String_val(s) + 1;
  size_t n = strlen(text);
  value copy = caml_alloc_string(n); /* at inner */
  memcpy(Bytes_val(copy), text, n);
  CAMLreturn(copy);
}

value good_inner(value s) {
  CAMLparam1(s);
  const char *text = String_val(s) + 1;
  size_t n = strlen(text);
  value copy = caml_alloc_string(n);
  memcpy(Bytes_val(copy), String_val(s) + 1, n);
  CAMLreturn(copy);
}

value bad_copy(value s) {
  CAMLparam1(s);
  CAMLreturn(caml_copy_string(String_val(s))); /* at copy */
}

value good_copy(value s) {
  char *text = strdup(String_val(s));
  value copy = caml_copy_string(text);
  free(text);
  return copy;
}

/* Across a callback, direct or through a C library. */

value bad_twice(value f) {
  caml_callback(f, Val_int(1)); /* at twice */
  return caml_callback(f, Val_int(2));
}

value good_twice(value f) {
  CAMLparam1(f);
  caml_callback(f, Val_int(1));
  CAMLreturn(caml_callback(f, Val_int(2)));
}

static int compare(const void *a, const void *b) {
  return Int_val(caml_callback2(*caml_named_value("compare"), Val_int(*(const int *)a), Val_int(*(const int *)b)));
}

value bad_sort(value label) {
  int numbers[] = {3, 1, 2};
  qsort(numbers, 3, sizeof *numbers, compare); /* at sort */
  return Val_int(numbers[0] + caml_string_length(label));
}

value good_sort(value label) {
  CAMLparam1(label);
  int numbers[] = {3, 1, 2};
  qsort(numbers, 3, sizeof *numbers, compare);
  CAMLreturn(Val_int(numbers[0] + caml_string_length(label)));
}

/* Across a release of the lock, and without it. */

value bad_release(value path) {
  CAMLparam1(path);
  const char *name = String_val(path);
  caml_release_runtime_system(); /* at release */
  int found = access(name, F_OK) == 0;
  caml_acquire_runtime_system();
  CAMLreturn(Val_bool(found));
}

value good_release(value path) {
  char *name = caml_stat_strdup(String_val(path));
  caml_release_runtime_system();
  int found = access(name, F_OK) == 0;
  caml_acquire_runtime_system();
  caml_stat_free(name);
  return Val_bool(found);
}

value bad_unlocked(value data) {
  CAMLparam1(data);
  caml_release_runtime_system();
  char first = *(char *)Caml_ba_data_val(data); /* at unlocked */
  caml_acquire_runtime_system();
  CAMLreturn(Val_int(first));
}

value good_unlocked(value data) {
  CAMLparam1(data);
  char *bytes = Caml_ba_data_val(data);
  caml_release_runtime_system();
  char first = *bytes;
  caml_acquire_runtime_system();
  CAMLreturn(Val_int(first));
}

value bad_raise(value fd) {
  char c;
  caml_release_runtime_system();
  if (read(Int_val(fd), &c, 1) < 0)
    caml_failwith("read"); /* at raise */
  caml_acquire_runtime_system();
  return Val_int(c);
}

value good_raise(value fd) {
  char c;
  caml_release_runtime_system();
  int n = read(Int_val(fd), &c, 1);
  caml_acquire_runtime_system();
  if (n < 0)
    caml_failwith("read");
  return Val_int(c);
}

/* A late call takes a new branch while the lock is released. */
value bad_retry(value n, value name) {
  caml_release_runtime_system(); /* at retry */
  if (Long_val(n) == 5000)
    usleep(1);
  caml_acquire_runtime_system();
  return Long_val(n) == 5000 ? name : n;
}

value good_retry(value n, value name) {
  CAMLparam1(name);
  caml_release_runtime_system();
  if (Long_val(n) == 5000)
    usleep(1);
  caml_acquire_runtime_system();
  CAMLreturn(Long_val(n) == 5000 ? name : n);
}

/* From a thread that C started. */

static void *bad_worker(void *unused) {
  caml_callback(*caml_named_value("notify"), Val_unit); /* at thread */
  return unused;
}

static void *good_worker(void *unused) {
  caml_c_thread_register();
  caml_acquire_runtime_system();
  caml_callback(*caml_named_value("notify"), Val_unit);
  caml_release_runtime_system();
  caml_c_thread_unregister();
  return unused;
}

static value run_thread(void *(*worker)(void *)) {
  pthread_t thread;
  caml_release_runtime_system();
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
  caml_acquire_runtime_system();
  return Val_unit;
}

value bad_thread(value unit) { return run_thread(bad_worker); }
value good_thread(value unit) { return run_thread(good_worker); }

/* The write barrier. */

value bad_barrier(value cell, value contents) {
  Field(cell, 0) = contents; /* at barrier */
  return Val_unit;
}

value good_barrier(value cell, value contents) {
  Store_field(cell, 0, contents);
  return Val_unit;
}

value bad_promoted(value unit) {
  CAMLparam0();
  CAMLlocal2(some, text);
  some = caml_alloc(1, 0);
  text = caml_copy_string("text");
  Field(some, 0) = text; /* at promoted */
  CAMLreturn(some);
}

value good_promoted(value unit) {
  CAMLparam0();
  CAMLlocal2(some, text);
  text = caml_copy_string("text");
  some = caml_alloc(1, 0);
  Field(some, 0) = text;
  CAMLreturn(some);
}

/* A block left unfilled. */

value bad_unfilled(value n) {
  CAMLparam0();
  CAMLlocal1(pair);
  pair = caml_alloc_small(2, 0);
  Field(pair, 1) = n;
  Store_field(pair, 0, caml_copy_string("first")); /* at unfilled */
  CAMLreturn(pair);
}

value good_unfilled(value n) {
  CAMLparam0();
  CAMLlocal1(pair);
  pair = caml_alloc_small(2, 0);
  Field(pair, 0) = Val_unit;
  Field(pair, 1) = n;
  Store_field(pair, 0, caml_copy_string("first"));
  CAMLreturn(pair);
}

/* A plain return. */

value bad_return(value s) {
  CAMLparam1(s);
  return Val_long(caml_string_length(s)); /* at return */
}

value good_return(value s) {
  CAMLparam1(s);
  CAMLreturn(Val_long(caml_string_length(s)));
}

/* Overruns. */

static OUT_OF_LINE value squares(long size, long count) {
  value table = caml_alloc(size, 0);
  for (long i = 0; i < count; i++)
    Store_field(table, i, Val_long(i * i)); /* at fields */
  return table;
}

value bad_fields(value n) { return squares(Long_val(n), Long_val(n) + 1); }
value good_fields(value n) { return squares(Long_val(n), Long_val(n)); }

/* The loop is too long to be traced to its end. */
static OUT_OF_LINE value thirds(long size, long count) {
  value table = caml_alloc(size, Double_array_tag);
  for (long i = 0; i < count; i++)
    ((volatile double *)table)[i] = 0.3; /* at long */
  return table;
}

value bad_long(value n) { return thirds(Long_val(n), Long_val(n) + 1); }
value good_long(value n) { return thirds(Long_val(n), Long_val(n)); }

static OUT_OF_LINE value dashes(size_t size, size_t count) {
  value line = caml_alloc_string(size);
  memset(Bytes_val(line), '-', count); /* at padding */
  return line;
}

value bad_padding(value n) { return dashes(Long_val(n), Long_val(n) + 1); }
value good_padding(value n) { return dashes(Long_val(n), Long_val(n)); }

struct handle {
  long id, flags, owner;
};

static struct custom_operations handle_operations = {"rules.handle"};

static OUT_OF_LINE value make_handle(size_t size) {
  value handle = caml_alloc_custom(&handle_operations, size, 0, 1);
  ((struct handle *)Data_custom_val(handle))->owner = 7; /* at custom */
  return handle;
}

value bad_custom(value unit) { return make_handle(sizeof(struct handle *)); }
value good_custom(value unit) { return make_handle(sizeof(struct handle)); }

/* [@@noalloc]. The twins differ in their declarations. */

value bad_noalloc(value n) { return caml_copy_double(Long_val(n)); } /* at noalloc */
value good_noalloc(value n) { return caml_copy_double(Long_val(n) + 1); }

value bad_noraise(value n) {
  if (Long_val(n) < 0)
    caml_raise_not_found(); /* at noraise */
  return n;
}

value good_noraise(value n) { return Long_val(n) < 0 ? Val_int(0) : n; }

/* Values that outlast a call. */

static value handler, rooted_handler = Val_unit;

value bad_global(value f) {
  handler = f; /* at global */
  return Val_unit;
}

value bad_global_fire(value unit) { return caml_callback(handler, Val_int(1)); }

value good_global(value f) {
  rooted_handler = f;
  caml_register_global_root(&rooted_handler);
  return Val_unit;
}

value good_global_fire(value unit) { return caml_callback(rooted_handler, Val_int(1)); }

static value current;

value current_register(value text) {
  current = text;
  caml_register_generational_global_root(&current);
  return Val_unit;
}

value bad_generational(value text) {
  current = text; /* at generational */
  return Val_unit;
}

value good_generational(value text) {
  caml_modify_generational_global_root(&current, text);
  return Val_unit;
}

struct producer {
  int id;
  void *opaque;
};

static value wrap(struct producer *p) {
  value box = caml_alloc(1, Abstract_tag);
  Field(box, 0) = (value)p;
  return box;
}

value bad_malloc(value f) {
  struct producer *p = malloc(sizeof *p);
  p->id = 1;
  p->opaque = (void *)f; /* at malloc */
  return wrap(p);
}

value good_malloc(value f) {
  struct producer *p = malloc(sizeof *p);
  p->id = 1;
  p->opaque = (void *)f;
  caml_register_generational_global_root((value *)&p->opaque);
  return wrap(p);
}

value producer_poll(value box) {
  struct producer *p = (struct producer *)Field(box, 0);
  return caml_callback((value)p->opaque, Val_int(p->id));
}

static pthread_key_t key;

value bad_library(value f) {
  pthread_key_create(&key, NULL);
  int failed = pthread_setspecific(key, (void *)f); /* at library */
  return Val_bool(!failed);
}

value bad_library_fire(value unit) { return caml_callback((value)pthread_getspecific(key), Val_int(1)); }

value good_library(value f) {
  value *root = malloc(sizeof *root);
  *root = f;
  caml_register_generational_global_root(root);
  pthread_key_create(&key, NULL);
  return Val_bool(!pthread_setspecific(key, root));
}

value good_library_fire(value unit) { return caml_callback(*(value *)pthread_getspecific(key), Val_int(1)); }

/* Results of the wrong type. */

value bad_untagged(value s) { return caml_string_length(s) * 2; } /* at untagged */
value good_untagged(value s) { return Val_long(caml_string_length(s) * 2); }

static value make_user(int name_at, int age_at) {
  CAMLparam0();
  CAMLlocal1(user);
  user = caml_alloc_tuple(2);
  Store_field(user, name_at, caml_copy_string("ada"));
  Store_field(user, age_at, Val_int(36));
  CAMLreturn(user);
}

value bad_record(value unit) { return make_user(1, 0); } /* at record */
value good_record(value unit) { return make_user(0, 1); }

/* Faults on a branch that only a late call takes. */

value bad_late(value n, value name) {
  if (Long_val(n) != 5000)
    return Val_int(0);
  value some = caml_alloc_small(1, 0); /* at late */
  Field(some, 0) = name;
  return some;
}

value good_late(value n, value name) {
  CAMLparam1(name);
  if (Long_val(n) != 5000)
    CAMLreturn(Val_int(0));
  value some = caml_alloc_small(1, 0);
  Field(some, 0) = name;
  CAMLreturn(some);
}

value bad_lateuse(value n, value name) {
  value boxed = caml_copy_double(1); /* at lateuse */
  if (Long_val(n) == 5000)
    Store_double_val(boxed, caml_string_length(name));
  return boxed;
}

/* Only the calls that do not allocate use the name. */
value good_lateuse(value n, value name) {
  volatile int rare = Long_val(n) == 5000;
  value boxed = rare ? Val_unit : caml_copy_double(1);
  if (rare)
    return caml_copy_double(caml_string_length(name));
  return boxed;
}
