-- What the interpreter is trained on: word counts, sorting, trees and a sieve.
local function words(n)
  local counts, parts = {}, {}
  for i = 1, n do parts[i] = string.format("w%d", i * 7919 % 1009) end
  for word in table.concat(parts, " "):gmatch("%w+") do counts[word] = (counts[word] or 0) + 1 end
  local keys = {}
  for word in pairs(counts) do keys[#keys + 1] = word end
  table.sort(keys, function(a, b)
    if counts[a] ~= counts[b] then return counts[a] > counts[b] end
    return a < b
  end)
  return #keys[1]:upper():sub(2)
end

local Tree = {}
Tree.__index = Tree

function Tree.new(depth)
  local children = depth > 0 and { Tree.new(depth - 1), Tree.new(depth - 1) } or {}
  return setmetatable(children, Tree)
end

function Tree:size()
  local size = 1
  for _, child in ipairs(self) do size = size + child:size() end
  return size
end

local function sieve(n)
  local crossed, sum = {}, 0.0
  for i = 1, n do crossed[i] = false end
  for i = 2, n do
    if not crossed[i] then
      sum = sum + 1 / math.sqrt(i) * 0.5
      for j = i + i, n, i do crossed[j] = true end
    end
  end
  return math.floor(sum)
end

local total = 0
for _ = 1, 60 do total = total + words(50000) + Tree.new(15):size() + sieve(500000) end
print(total)
