// Makes functions, runs each for 20 ms and drops it, so that V8 reuses their addresses.
// Prints its pid, and when each function started on CLOCK_MONOTONIC.
const starts = [];
for (let i = 0; i < Number(process.argv[2]); i++) {
  const body = `let s = ${i}; for (let j = 0; j < n; j++) s = (s * 31 + j) | 0; return s;`;
  let f = new Function(`return function generated${i}(n) { ${body} }`)();
  const start = process.cpuUsage().user;
  starts.push(process.hrtime.bigint());
  while (process.cpuUsage().user - start < 20000) f(50000);
  f = null;
  if (i % 10 === 9) global.gc();
}
console.log([process.pid, ...starts].join(" "));
