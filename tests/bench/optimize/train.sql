-- What SQLite is trained on: a shop's orders.
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, region INT);
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT, price REAL, note TEXT);
CREATE INDEX sale_customer ON sale(customer);
INSERT INTO customer SELECT value, 'name' || (value * 7919 % 100003), value % 17
  FROM generate_series(1, 100000);
INSERT INTO sale SELECT value, value * 104729 % 100000 + 1, value % 997 / 4.0, hex(value * 31)
  FROM generate_series(1, 900000);
CREATE INDEX customer_name ON customer(name);
SELECT region, count(*), sum(price) FROM sale JOIN customer ON customer.id = customer GROUP BY region;
SELECT count(DISTINCT note) FROM sale WHERE note LIKE '%35%';
SELECT name FROM customer ORDER BY (SELECT max(price) FROM sale WHERE customer = customer.id), name LIMIT 5;
UPDATE sale SET price = price * 2, note = lower(note) || 'x' WHERE id % 3 = 0;
DELETE FROM sale WHERE customer IN (SELECT id FROM customer WHERE region < 5);
SELECT count(*), avg(length(note)) FROM sale;
