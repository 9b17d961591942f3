/* Embeds two Lua states. The argument names a mistake to make, or is "sound". */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *mode;
const char *last_name;

static int is(const char *name) { return strcmp(mode, name) == 0; }

static __attribute__((noinline)) void ready(void) {
  char c;
  puts("ready");
  fflush(stdout);
  if (read(0, &c, 1) < 0) _exit(1);
}

/* The Lua caller has made the stack large, so the overrun stays within it. */
int spread(lua_State *L) {
  if (!is("overrun")) luaL_checkstack(L, 40, "spread");
  for (int i = 0; i < 40; i++) lua_pushinteger(L, i);
  ready();
  return 0;
}

int greet(lua_State *L) {
  const char *name = lua_pushfstring(L, "customer number %d of the %s shop, by the station", 7, "tea");
  if (!is("sound")) lua_pop(L, 1);
  if (is("collected")) lua_gc(L, LUA_GCCOLLECT);
  ready();
  lua_pushstring(L, name);
  return 1;
}

int remember(lua_State *L) {
  last_name = lua_pushfstring(L, "order %d of %d", 41, 42);
  lua_pop(L, 1);
  lua_gc(L, LUA_GCCOLLECT);
  ready();
  return 0;
}

static lua_State *start(const char *script) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  lua_register(L, "spread", spread);
  lua_register(L, "greet", greet);
  lua_register(L, "remember", remember);
  if (luaL_dostring(L, script)) puts(lua_tostring(L, -1));
  return L;
}

int main(int argc, char **argv) {
  mode = argc > 1 ? argv[1] : "sound";
  lua_State *first = start("name = 'first' table.unpack({}, 1, 200)");
  lua_State *closed = start("name = 'closed'");
  lua_State *second = start("name = 'second'");
  lua_close(closed);
  lua_pushstring(second, "kept by the host");
  lua_pushstring(first, "kept by reference");
  printf("reference %d\n", luaL_ref(first, LUA_REGISTRYINDEX));
  const char *callee = is("overrun") || is("checked") ? "spread" : is("global") ? "remember" : "greet";
  return luaL_dostring(first, lua_pushfstring(first, "local function outer(n)\n%s('tea', n)\nend\nouter(3)", callee));
}
