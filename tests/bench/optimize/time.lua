-- What the interpreter is timed on: queens, shortest paths, a serializer and a matrix product.
local function queens(n, row, columns)
  if row > n then return 1 end
  local found = 0
  for column = 1, n do
    local free = true
    for other = 1, row - 1 do
      local gap = columns[other] - column
      if gap == 0 or math.abs(gap) == row - other then free = false break end
    end
    if free then
      columns[row] = column
      found = found + queens(n, row + 1, columns)
    end
  end
  return found
end

local function paths(n)
  local distance, queue, head = { n1 = 0 }, { { id = 1 } }, 1
  while queue[head] do
    local id = queue[head].id
    head = head + 1
    for _, next in ipairs({ id * 2 % n + 1, id * 3 % n + 1, id % n + 1 }) do
      if not distance["n" .. next] then
        distance["n" .. next] = distance["n" .. id] + 1
        table.insert(queue, { id = next })
      end
    end
  end
  return distance["n" .. n]
end

local function serialize(depth)
  if depth == 0 then return (("a b"):gsub(" ", "_")) end
  local items = {}
  for i = 1, 4 do items[i] = tostring(i) .. ":" .. serialize(depth - 1) end
  return "{" .. table.concat(items, ",") .. "}"
end

local function product(n)
  local a, trace = {}, 0
  for i = 1, n do
    a[i] = {}
    for j = 1, n do a[i][j] = (i - j) / n end
  end
  for i = 1, n do
    for j = 1, n do
      for k = 1, n do trace = trace + a[i][k] * a[k][j] end
    end
  end
  return trace // 1
end

local total = 0
for _ = 1, 4 do total = total + queens(9, 1, {}) + paths(30000) + #serialize(8) + product(130) end
print(total)
