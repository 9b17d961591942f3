-- A program with its state in globals, locals, upvalues and coroutines. It prints
-- what Lua itself says about them, and waits for a line.
Session = {}
Session.__index = Session

config = {host = "localhost", port = 8080, ratio = 0.5, tags = {"a", "b"}, debug = false}
sparse = {[10] = "ten", ["two words"] = true}
floats = {1.0, -2.5e-7, 1e100, math.huge, math.mininteger}
text = "tab\t quote\" escape\27 \255"
ring = {}
ring.next = ring

-- Each keeps its large table alive only while its key is.
local key = {}
notes = setmetatable({[key] = {string.rep("k", 5000)}}, {__mode = "k"})
seen = setmetatable({}, {__mode = "v"})

local cache = {}
for i = 1, 2000 do
  cache["user-" .. i] = setmetatable({id = i, page = string.rep("x", 200) .. i}, Session)
end

local function counter(step)
  local count = 0
  return function() count = count + step return count end
end
tick = counter(3)
tick()

local function fetch(url, ...)
  local attempts = 2
  coroutine.yield(url)
  return attempts
end

workers = {}
for i = 1, 3 do
  workers[i] = coroutine.create(function() local done = fetch("/page/" .. i, "extra") return done end)
  coroutine.resume(workers[i])
end

local function say(key, value) io.write(key, " ", value, "\n") end

-- Prints the frames of a coroutine from a level on, and the variables of each.
local function frames(tag, co, level)
  while true do
    local info = debug.getinfo(co, level, "Sln")
    if not info then break end
    if info.what ~= "C" then
      say(tag, info.short_src:match("[^/]*$") .. ":" .. info.currentline .. " " .. (info.name or "?"))
      for i = 1, 200 do
        local name = debug.getlocal(co, level, i)
        if not name then break end
        if name:match("^[%a_]") then say(tag .. "-local", name) end
      end
    end
    level = level + 1
  end
end

local function ready()
  frames("parked", workers[1], 0)
  frames("running", coroutine.running(), 3)
  collectgarbage() collectgarbage() collectgarbage("stop")
  -- Nothing allocates from here on.
  io.write("bytes ", math.tointeger(collectgarbage("count") * 1024), "\nready\n") io.flush()
  io.read(0)
end

local function handle(request)
  local size = #request
  ready()
  return size
end

local serve = coroutine.wrap(function()
  local ok = pcall(function()
    table.sort({2, 1}, function(a, b) local less = a < b handle("GET /") return less end)
  end)
  return ok
end)
serve()
return key, cache
