-- Calls many of the interpreter's functions some tens of thousands of times, and says how long that took.
local began, ledger = os.clock(), {}
for number = 1, 25000 do
  local label = ("item %5d"):format(number):gsub("%s+", "_")
  local entry = setmetatable({ label = label, tags = { "new", number % 7 } }, { __index = ledger })
  ledger[number % 100] = select(2, pcall(table.concat, entry.tags, ",")) .. #entry.label
  entry.price = math.max(tonumber(tostring(number)), 10)
end
io.stderr:write(("spent %.6f\n"):format(os.clock() - began))
