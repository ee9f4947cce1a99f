// Work for node: calls, objects, maps, strings, JSON, regular expressions and some arithmetic.
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));

for (let round = 0; round < 80; round++) {
  const rows = Array.from({ length: 10000 }, (_, id) => ({
    id,
    name: `user${(id * 7919) % 1009}`,
    score: id / 7,
  }));
  const text = JSON.stringify(rows);
  const counts = new Map();
  for (const name of text.match(/user\d+/g)) counts.set(name, (counts.get(name) ?? 0) + 1);
  const total = JSON.parse(text)
    .sort((a, b) => (a.name < b.name ? -1 : a.name > b.name ? 1 : b.id - a.id))
    .filter((row) => counts.get(row.name) > 9)
    .reduce((sum, row) => sum + row.score, 0);
  console.log(total, fibonacci(27));
}
