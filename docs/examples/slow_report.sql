-- A table of wide rows, and a report that numbers them by date. One setting makes it slow.
CREATE UNLOGGED TABLE orders AS
    SELECT n AS id, date '2026-01-01' + n * 7919 % 365 AS day, repeat(md5(n::text), 50) AS notes
    FROM generate_series(1, 30000) AS n;
CREATE VIEW report AS SELECT day, notes FROM orders ORDER BY day;
ANALYZE orders;

ALTER DATABASE postgres SET max_parallel_workers_per_gather = 0;
ALTER DATABASE postgres SET work_mem = '64kB';
