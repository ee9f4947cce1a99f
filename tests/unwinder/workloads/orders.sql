CREATE TEMP TABLE orders AS SELECT i AS id, i * 31 % 20000 AS customer, md5(i::text) AS note FROM generate_series(1, 300000) i;
CREATE INDEX ON orders (note);
SELECT count(*) FROM orders a JOIN orders b ON a.id = b.customer WHERE a.note ~ 'a[0-9]+f';
SELECT max(total) FROM (SELECT sum(id::numeric / 7) AS total FROM orders GROUP BY customer ORDER BY 1) totals;
UPDATE orders SET note = upper(note) WHERE customer % 3 = 0;
