// What the JavaScript interpreters are trained on: word counts, sorting, trees and a sieve.
function words(n) {
  var counts = {}, parts = [];
  for (var i = 0; i < n; i++) parts.push("w" + (i * 7919) % 1009);
  parts.join(" ").split(" ").forEach(function (word) {
    counts[word] = (counts[word] || 0) + 1;
  });
  var keys = Object.keys(counts).sort(function (a, b) {
    return counts[b] - counts[a] || (a < b ? -1 : 1);
  });
  return keys[0].toUpperCase().replace(/\d/g, "x").substring(1).length;
}

function Tree(depth) {
  this.children = depth > 0 ? [new Tree(depth - 1), new Tree(depth - 1)] : [];
}

Tree.prototype.size = function () {
  var size = 1;
  for (var i = 0; i < this.children.length; i++) size += this.children[i].size();
  return size;
};

function sieve(n) {
  var crossed = [], sum = 0, i;
  for (i = 0; i <= n; i++) crossed[i] = false;
  for (i = 2; i <= n; i++) {
    if (crossed[i] === true) continue;
    sum += (1 / Math.sqrt(i)) * 0.5;
    for (var j = i + i; j <= n; j += i) crossed[j] = true;
  }
  return Math.floor(sum);
}

var total = 0;
for (var round = 0; round < 100; round++) total += words(10000) + new Tree(11).size() + sieve(15000);
print(total);
