-- Runs much of the interpreter, and the same way each time.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
local out = { fib(12), 7 // 2, 7.5 % 2, 2 ^ 5, 5 & 3 | 8 ~ 1, 1 << 4 >> 1, -7 // 2.0, ~5 }

local words = {}
for word in ("the quick brown fox jumps over the lazy dog"):rep(4, " "):gmatch("%a+") do
  words[#words + 1] = word:upper():reverse():lower()
  words[word] = (words[word] or 0) + 1
end
table.sort(words, function(a, b) return a > b end)
table.insert(words, 2, table.remove(words))
out[#out + 1] = table.concat(table.move(words, 1, 5, 3, { "a", "b" }), ",")
for key, value in pairs(words) do out[#out + 1] = tostring(key) .. value end
for _, value in ipairs({ 1.5, "2", 3e10 }) do out[#out + 1] = math.floor(value + 0) end
out[#out + 1] = ("%5d %-8s %.3f %q %x %g"):format(42, "left", math.pi, "a\n\"b", 255, 1e-3)
out[#out + 1] = ("key = (a(b)c) end"):gsub("(%w+)%s*=%s*(%b())", "%2=%1"):find("[a-c]+%)?", 2)
out[#out + 1] = string.unpack("<i4z d", string.pack("<i4z d", 7, "text", 0.5))
out[#out + 1] = utf8.len(utf8.char(72, 228, 8364)) + tonumber("ff", 16) + tonumber("0x1p4")
out[#out + 1] = math.max(1, 2.5, math.abs(-3)) + math.fmod(7, 3) + select("#", table.unpack(out))

local Vector = {}
Vector.__index = Vector
local function vector(x) return setmetatable({ x = x }, Vector) end
function Vector.__add(a, b) return vector(a.x + b.x) end
function Vector.__lt(a, b) return a.x < b.x end
function Vector.__eq(a, b) return a.x == b.x end
function Vector.__concat(a, b) return a.x .. b end
function Vector:__call(...) return self.x, ... end
function Vector:__len() return self.x end
function Vector:__close() self.x = 0 end
for i = 10, 1, -3 do
  local v <close> = vector(i) + vector(1)
  out[#out + 1] = tostring(v < vector(5)) .. tostring(v == vector(8)) .. #v .. (v .. "!") .. v(1, 2)
end

local counter = coroutine.wrap(function(limit)
  for i = 1.0, limit, 0.5 do pcall(coroutine.yield, i) end
end)
for _ = 1, 4 do out[#out + 1] = counter(5) end
out[#out + 1] = select(2, pcall(function() local t; return t.field end))
out[#out + 1] = select(2, xpcall(error, debug.traceback, "failure"))
out[#out + 1] = select(2, load("x = = 1"))
out[#out + 1] = load(string.dump(load("local a, b = ...; return a * 2.5 .. [[long]] .. b")))(2, "s")

for _, mode in ipairs({ "generational", "incremental" }) do
  collectgarbage(mode)
  local weak, i = setmetatable({}, { __mode = "v" }), 0
  repeat
    i = i + 1
    if i % 7 == 0 then goto continue end
    weak[i] = setmetatable({ ("x"):rep(i) }, { __gc = function() out[1] = i end })
    ::continue::
  until i >= 400
  collectgarbage()
end
io.write(#out, "\n")
