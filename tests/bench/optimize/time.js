// What the JavaScript interpreters are timed on: queens, shortest paths, a serializer and matrices.
function queens(n, row, columns) {
  if (row === n) return 1;
  var found = 0;
  for (var column = 0; column < n; column++) {
    var free = true;
    for (var other = 0; free && other < row; other++) {
      var gap = columns[other] - column;
      free = gap !== 0 && Math.abs(gap) !== row - other;
    }
    if (free) {
      columns[row] = column;
      found += queens(n, row + 1, columns);
    }
  }
  return found;
}

function paths(n) {
  var distance = { n1: 0 }, queue = [{ id: 1 }];
  function visit(next) {
    if (distance["n" + next] !== undefined) return;
    distance["n" + next] = distance["n" + id] + 1;
    queue.push({ id: next });
  }
  for (var head = 0; head < queue.length; head++) {
    var id = queue[head].id;
    [((id * 2) % n) + 1, ((id * 3) % n) + 1, (id % n) + 1].forEach(visit);
  }
  return distance["n" + n];
}

function serialize(depth) {
  if (depth === 0) return "a b".replace(" ", "_");
  var items = [];
  for (var i = 0; i < 4; i++) items[i] = i + ":" + serialize(depth - 1);
  return "{" + items.join(",") + "}";
}

function product(n) {
  var a = [], trace = 0, i, j, k;
  for (i = 0; i < n; i++) for (a[i] = [], j = 0; j < n; j++) a[i][j] = (i - j) / n;
  for (i = 0; i < n; i++) for (j = 0; j < n; j++) for (k = 0; k < n; k++) trace += a[i][k] * a[k][j];
  return Math.floor(trace);
}

var total = 0;
for (var round = 0; round < 8; round++)
  total += queens(8, 0, []) + paths(8000) + serialize(6).length + product(45);
print(total);
