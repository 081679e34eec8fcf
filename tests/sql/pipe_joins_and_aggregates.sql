-- @topic sales 2
-- @send {"shop":1,"n":2}
-- @send {"shop":1,"n":3}
-- @send {"shop":2,"n":"many"}
-- @send {"shop":2,"n":2147483647}
-- @send {"shop":3,"n":5}
CREATE TABLE shops AS SELECT * FROM VALUES (1, 'north'), (2, 'south') AS v(id, name);
CREATE TABLE named (name STRING, n INT);
CREATE TABLE totals (shop INT, total BIGINT, records BIGINT);
CREATE TABLE newest (shop INT, n INT);
CREATE TABLE both_signs (n INT);
CREATE PIPE joined RESET_KAFKA_GROUP_OFFSETS = earliest AS INSERT INTO named
SELECT s.name, k.j['n'] FROM (SELECT parse_json(value::string) j FROM read_kafka('${KAFKA}', 'sales', '', 'joined', '', '', '', '', 'raw', 'raw', 0, map())) k LEFT JOIN shops s ON s.id = k.j['shop']::INT;
CREATE PIPE summed RESET_KAFKA_GROUP_OFFSETS = earliest AS INSERT INTO totals
SELECT j['shop']::INT, sum(j['n']::INT * 2), count(*) FROM (SELECT parse_json(value::string) j FROM read_kafka('${KAFKA}', 'sales', '', 'summed', '', '', '', '', 'raw', 'raw', 0, map())) GROUP BY j['shop']::INT;
CREATE PIPE ranked RESET_KAFKA_GROUP_OFFSETS = earliest AS INSERT INTO newest
SELECT shop, n FROM (
  SELECT j['shop']::INT shop, j['n']::INT n, row_number() OVER (PARTITION BY j['shop']::INT ORDER BY offset DESC) age
  FROM (SELECT offset, parse_json(value::string) j FROM read_kafka('${KAFKA}', 'sales', '', 'ranked', '', '', '', '', 'raw', 'raw', 0, map()))) WHERE age = 1;
CREATE PIPE doubled RESET_KAFKA_GROUP_OFFSETS = earliest AS INSERT INTO both_signs
WITH k AS (SELECT parse_json(value::string)['n']::INT n FROM read_kafka('${KAFKA}', 'sales', '', 'doubled', '', '', '', '', 'raw', 'raw', 0, map()))
SELECT n FROM k WHERE n IN (SELECT id FROM shops) UNION ALL SELECT -n FROM k WHERE n < 3;
ALTER PIPE joined REFRESH;
ALTER PIPE summed REFRESH;
ALTER PIPE ranked REFRESH;
ALTER PIPE doubled REFRESH;
SELECT * FROM named;
-- => ["north", 2]
-- => ["north", 3]
-- => ["south", 2147483647]
-- => [null, 5]
SELECT * FROM totals;
-- => [1, 10, 2]
-- => [3, 10, 1]
SELECT * FROM newest;
-- => [1, 3]
-- => [2, 2147483647]
-- => [3, 5]
SELECT * FROM both_signs;
-- => [2]
-- => [-2]
SELECT substring_index(flow, '.', -1), offset FROM system.dead_letters;
-- => ["joined", 2]
-- => ["summed", 2]
-- => ["summed", 3]
-- => ["ranked", 2]
-- => ["doubled", 2]

-- Each batch sees the joined table as it is then, and is aggregated alone.
INSERT INTO shops VALUES (3, 'east');
-- @send {"shop":3,"n":7}
ALTER PIPE joined REFRESH;
ALTER PIPE summed REFRESH;
SELECT name FROM named WHERE n = 7;
-- => ["east"]
SELECT total FROM totals WHERE shop = 3;
-- => [10]
-- => [14]

-- An error above an aggregate is no record's fault.
CREATE TABLE ratio (r DOUBLE);
CREATE PIPE broken RESET_KAFKA_GROUP_OFFSETS = earliest AS INSERT INTO ratio SELECT 1 / (count(*) - 6) FROM read_kafka('${KAFKA}', 'sales', '', 'broken', '', '', '', '', 'raw', 'raw', 0, map());
ALTER PIPE broken REFRESH;
-- ! division by zero
SELECT status, offset_lag FROM (SHOW PIPES LIKE 'broken');
-- => ["FAILED", 6]
CREATE OR REPLACE PIPE broken BATCH_INTERVAL_IN_SECONDS = 1 AS INSERT INTO ratio SELECT 3 / count(*) FROM read_kafka('${KAFKA}', 'sales', '', 'broken', '', '', '', '', 'raw', 'raw', 0, map());
SELECT * FROM ratio;
-- => [0.5]

-- A field is NULL on the side of a join that has no record, though the other side is the same record.
CREATE TABLE paired (n INT, big INT);
CREATE PIPE paired RESET_KAFKA_GROUP_OFFSETS = earliest AS INSERT INTO paired
WITH k AS (SELECT offset, parse_json(value::string)['shop']::INT shop FROM read_kafka('${KAFKA}', 'sales', '', 'paired', '', '', '', '', 'raw', 'raw', 0) WHERE offset IN (0, 4))
SELECT a.shop, b.shop FROM k a LEFT JOIN (SELECT * FROM k WHERE shop > 1) b ON a.offset = b.offset;
ALTER PIPE paired REFRESH;
SELECT * FROM paired;
-- => [1, null]
-- => [3, 3]
