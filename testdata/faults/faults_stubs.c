/* Each stub makes one classic mistake, or with [fixed] is its corrected twin. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <caml/alloc.h>
#include <caml/callback.h>
#include <caml/custom.h>
#include <caml/memory.h>
#include <caml/minor_gc.h>
#include <caml/mlvalues.h>

/* Stands for an allocation that happens to find the minor heap full. */
static void collect(void) { caml_callback(*caml_named_value("collect"), Val_unit); }

static value box(value v)
{
  value result = caml_alloc_small(1, 0);
  Field(result, 0) = v;
  return result;
}

value fault_unregistered(value fixed, value v)
{
  CAMLparam0();
  CAMLlocal2(safe, result);
  safe = v;
  collect();
  result = caml_alloc(1, 0);
  Store_field(result, 0, Bool_val(fixed) ? safe : v);
  CAMLreturn(result);
}

/* Keeps only the address, so that a major collection frees the block. */
static value forgotten = Val_unit;

value fault_remember(value fixed, value v)
{
  forgotten = v;
  if (Bool_val(fixed)) caml_register_global_root(&forgotten);
  return Val_unit;
}

value fault_recall(value unit) { return box(forgotten); }

value fault_interior(value fixed, value s) { return box(Bool_val(fixed) ? s : (value)(String_val(s) + 16)); }

value fault_wild(value fixed, value mapped)
{
  void *handle = Bool_val(mapped) ? calloc(1, 64) : (void *)0x7e57ab1e0000;
  value abstract, result = box(Val_unit);
  CAMLparam0();
  CAMLxparam1(result);
  abstract = caml_alloc_small(1, Abstract_tag);
  Field(abstract, 0) = (value)handle;
  Store_field(result, 0, Bool_val(fixed) ? abstract : (value)handle);
  CAMLreturn(result);
}

value fault_store(value fixed, value cell, value v)
{
  if (Bool_val(fixed)) Store_field(cell, 0, v);
  else Field(cell, 0) = v;
  return Val_unit;
}

value fault_fill(value fixed, value array, value filler)
{
  mlsize_t n = Wosize_val(array) + (Bool_val(fixed) ? 0 : 2);
  for (mlsize_t i = 0; i < n; i++) Field(array, i) = filler;
  return Val_unit;
}

value fault_clear(value fixed, value bytes)
{
  memset(Bytes_val(bytes), 0, caml_string_length(bytes) + (Bool_val(fixed) ? 0 : 12));
  return Val_unit;
}

value fault_copy(value fixed, value bytes, value excess)
{
  size_t n = caml_string_length(bytes) + (Bool_val(fixed) ? 0 : Long_val(excess));
  memcpy(Bytes_val(bytes), "the quick brown fox jumps over the lazy dog", n);
  return Val_unit;
}

static struct custom_operations counter_ops = {"counter"};

value fault_custom(value fixed)
{
  value v = caml_alloc_custom(&counter_ops, sizeof(long), 0, 1);
  *(long *)(Bool_val(fixed) ? Data_custom_val(v) : (void *)v) = 4242;
  return v;
}

value fault_local_operations(value fixed)
{
  struct custom_operations local = counter_ops;
  return caml_alloc_custom(Bool_val(fixed) ? &counter_ops : &local, sizeof(long), 0, 1);
}

/* The external's arguments are (closure, cell), and the stub may swap them. */
value fault_swapped(value fixed, value first, value second)
{
  Field(Bool_val(fixed) ? second : first, 0) = Val_int(99);
  return Val_unit;
}

static value generational = Val_unit;

value fault_register(value v)
{
  generational = v;
  caml_register_generational_global_root(&generational);
  return Val_unit;
}

value fault_assign(value fixed, value v)
{
  if (Bool_val(fixed)) caml_modify_generational_global_root(&generational, v);
  else generational = v;
  return Val_unit;
}

value fault_null_root(value fixed)
{
  value *root = calloc(1, sizeof(value));
  if (Bool_val(fixed)) *root = Val_unit;
  caml_register_global_root(root);
  return Val_unit;
}

value fault_local_root(value fixed, value v)
{
  static value lasting[1];
  value local[512], *root = Bool_val(fixed) ? lasting : local;
  *root = v;
  caml_register_global_root(root);
  return Val_unit;
}

value fault_early_return(value fixed, value s)
{
  CAMLparam1(s);
  if (caml_string_length(s) == 0 && !Bool_val(fixed)) return Val_int(-1);
  CAMLreturn(Val_int(Byte(s, 0)));
}

static struct { int id; value on_event; } listener;

value fault_listen(value fixed, value f)
{
  listener.on_event = f;
  if (Bool_val(fixed)) caml_register_global_root(&listener.on_event);
  return Val_int(listener.id++);
}

value fault_across(value payload, value f)
{
  caml_callback(f, Val_unit);
  return Field(payload, 0);
}

value fixed_across(value payload, value f)
{
  CAMLparam2(payload, f);
  caml_callback(f, Val_unit);
  CAMLreturn(Field(payload, 0));
}

value fault_cursor(value fixed, value s, value f)
{
  CAMLparam2(s, f);
  char copy[] = {Byte(s, 0)};
  const char *next = Bool_val(fixed) ? copy : String_val(s);
  caml_callback(f, Val_unit);
  CAMLreturn(Val_int(*next));
}

/* The record is { name : string; size : int }. */
value fault_record(value fixed, value name)
{
  CAMLparam1(name);
  value result = caml_alloc_small(2, 0);
  Field(result, Bool_val(fixed) ? 0 : 1) = name;
  Field(result, Bool_val(fixed) ? 1 : 0) = Val_int(12);
  CAMLreturn(result);
}

/* A record of floats alone is flat. */
value fault_point(value fixed)
{
  CAMLparam0();
  CAMLlocal2(result, zero);
  zero = caml_copy_double(0);
  result = caml_alloc(2, Bool_val(fixed) ? Double_array_tag : 0);
  for (int i = 0; i < 2; i++) {
    if (Bool_val(fixed)) Store_double_flat_field(result, i, 0);
    else Store_field(result, i, zero);
  }
  CAMLreturn(result);
}

value fault_literal(value fixed)
{
  static char text[] __attribute__((aligned(8))) = "padding!a C string";
  return Bool_val(fixed) ? caml_copy_string(text + 8) : (value)(text + 8);
}

value fault_abort(value unit) { abort(); }

value fault_address(value v) { return Val_long(v); }
