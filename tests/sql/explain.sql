-- EXPLAIN gives each scan's table, the columns that prune it, and the files kept and skipped.
CREATE TABLE calls (id BIGINT, made TIMESTAMP, line STRUCT<code: STRING>) PARTITIONED BY (days(made))
TBLPROPERTIES ('lakepipe.maintenance.enabled' = 'false');
INSERT INTO calls VALUES (1, '2026-05-01 10:00:00', struct('+47')), (2, '2026-05-02 10:00:00', struct('+46'));
INSERT INTO calls VALUES (3, '2026-05-03 10:00:00', struct('+1')), (5, '2026-05-03 11:00:00', NULL);
EXPLAIN SELECT * FROM calls WHERE id = 2;
-- ~ lakepipe.public.calls id 1 2 2 0
EXPLAIN SELECT count(*) FROM calls WHERE date(made) = '2026-05-03';
-- ~ made 1 2 1 1
EXPLAIN SELECT * FROM (SELECT line.code AS code FROM calls) WHERE code LIKE '+4%';
-- ~ line.code 2 1
EXPLAIN DELETE FROM calls WHERE id IN (1, 4) AND made < current_timestamp();
-- ~ id, made 2 1
EXPLAIN SELECT * FROM calls WHERE id + 0 = 2;
-- ~ calls  3 0
SELECT count(*) FROM calls;
-- => [4]

-- A filter must not reach below what counts or pads rows.
SELECT id FROM (SELECT id FROM calls ORDER BY id LIMIT 1) WHERE id > 1 UNION ALL SELECT -1;
-- => [-1]
SELECT id FROM (SELECT id, line.code::INT AS code, line.code || 'x' AS longer FROM calls) WHERE code = 1 AND longer = '+1x';
-- => [3]
SELECT n FROM (SELECT id, row_number() OVER (ORDER BY id) AS n FROM calls) WHERE id = 3;
-- => [3]
SELECT v.id FROM VALUES (1), (4) AS v(id) LEFT JOIN calls c ON c.id = v.id WHERE c.id IS NULL;
-- => [4]
WITH c AS (SELECT * FROM calls) SELECT (SELECT count(*) FROM c WHERE id = 1), (SELECT count(*) FROM c);
-- => [1, 4]
