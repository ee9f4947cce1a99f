-- Work for Lua: calls, tables, strings, sorting and some arithmetic.
local function fibonacci(n)
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

for _ = 1, 25 do
  local rows, names, counts, total = {}, {}, {}, 0
  for i = 1, 10000 do
    rows[i] = { id = i, name = "user" .. i * 7919 % 1009, score = i / 7 }
    names[i] = rows[i].name
  end
  for name in table.concat(names, " "):gmatch("user%d+") do
    counts[name] = (counts[name] or 0) + 1
  end
  table.sort(rows, function(a, b) return a.name < b.name end)
  for _, row in ipairs(rows) do
    if counts[row.name] > 9 then total = total + row.score end
  end
  print(total, fibonacci(27))
end
