CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, price REAL, note TEXT);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
INSERT INTO customers SELECT i, 'name' || (i * 7919 % 10007), 'city' || (i % 97) FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400000)
INSERT INTO orders SELECT i, i * 31 % 20000 + 1, i % 1000 / 7.0, hex(i * 2654435761) FROM n;
CREATE INDEX by_customer ON orders(customer);
CREATE INDEX by_note ON orders(note);
SELECT city, count(*), avg(price) FROM orders JOIN customers c ON c.id = customer GROUP BY city;
SELECT count(*) FROM orders WHERE note LIKE '%3334%';
UPDATE orders SET price = price * 1.1 WHERE customer % 3 = 0;
SELECT name, sum(price) AS total FROM customers c JOIN orders ON c.id = customer
GROUP BY name ORDER BY total DESC LIMIT 10;
DELETE FROM orders WHERE id % 5 = 0;
