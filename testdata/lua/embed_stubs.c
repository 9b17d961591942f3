#include <caml/callback.h>
#include <caml/mlvalues.h>
#include <lua5.4/lauxlib.h>

static int call_wait(lua_State *L) {
  caml_callback(*caml_named_value("wait"), Val_unit);
  return lua_gettop(L);
}

value run_lua(value script) {
  lua_State *L = luaL_newstate();
  lua_register(L, "wait", call_wait);
  if (luaL_loadstring(L, String_val(script)) == LUA_OK) lua_pcall(L, 0, 0, 0);
  lua_close(L);
  return Val_unit;
}
