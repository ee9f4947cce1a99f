-- What SQLite is timed on: pages and the links between them.
CREATE TABLE page(url TEXT PRIMARY KEY, number INT UNIQUE, size INT) WITHOUT ROWID;
CREATE TABLE link(source INT, target INT, PRIMARY KEY(source, target));
INSERT INTO page SELECT printf('site%d/page%d', value % 211, value), value, value * 613 % 5003
  FROM generate_series(0, 39999);
INSERT OR IGNORE INTO link SELECT value % 40000, value * value % 39989 FROM generate_series(1, 200000);
WITH RECURSIVE reached(number) AS (
  VALUES(2) UNION SELECT target FROM link, reached WHERE source = number)
SELECT count(*) FROM reached;
SELECT substr(url, 1, instr(url, '/')) AS site, sum(size) AS total
  FROM link JOIN page ON number = target GROUP BY site ORDER BY total DESC, site LIMIT 3;
SELECT count(*) FROM link a JOIN link b ON b.source = a.target WHERE b.target < a.source;
UPDATE page SET size = size + (SELECT count(*) FROM link WHERE source = number);
SELECT max(size), min(url) FROM page WHERE size BETWEEN 100 AND 4000;
