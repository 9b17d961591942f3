-- Builds sessions of four objects each, and prints the best time of a full collection, in ms.
local sessions = {}
for i = 1, tonumber(arg[1]) // 4 do
  sessions["user-" .. i] = {id = i, cart = {i, i + 1}, token = "token-" .. i}
end
local best = math.huge
for _ = 1, 3 do
  local start = os.clock()
  collectgarbage()
  best = math.min(best, os.clock() - start)
end
print(math.floor(best * 1000))
io.stdout:flush()
io.read()
return sessions
