-- DELETE, UPDATE, TRUNCATE and INSERT OVERWRITE, and what each writes.
CREATE TABLE stock (sku INT NOT NULL, shelf STRING, count INT DEFAULT 1, size STRUCT<w: INT, h: INT>,
  doubled INT GENERATED ALWAYS AS (count * 2)) PARTITIONED BY (shelf);
CREATE VIEW head AS SELECT operation, parse_json(summary) AS s FROM (SHOW SNAPSHOTS FOR stock) WHERE refs = 'main';
INSERT INTO stock VALUES (1, 'a', 10, struct(1, 2)), (2, 'a', NULL, NULL), (3, 'b', 30, struct(3, 4)), (4, 'b', 40, NULL), (5, NULL, 50, NULL);

-- A condition that is NULL deletes nothing, and a change of nothing makes no snapshot.
DELETE FROM stock WHERE count > NULL OR sku = 99;
-- => [0]
SELECT count(*) FROM (SHOW SNAPSHOTS FOR stock);
-- => [1]
DELETE FROM stock WHERE count <> 40 AND shelf = 'b';
-- => [1]
SELECT operation, s->>'added-position-deletes', s->>'deleted-data-files' FROM head;
-- => ["delete", "1", null]
-- The last row of a file takes the file with it, and its deletes too.
DELETE FROM stock AS s WHERE s.sku IN (SELECT max(sku) FROM stock WHERE shelf = 'b');
-- => [1]
SELECT operation, s->>'total-delete-files', s->>'deleted-data-files' FROM head;
-- => ["delete", "0", "1"]

UPDATE stock SET count = count + 1, size.h = 9, shelf = 'c' WHERE sku = 1;
-- => [1]
SELECT operation FROM head;
-- => ["overwrite"]
UPDATE stock s SET s.count = DEFAULT WHERE count IS NULL;
-- => [1]
SELECT * FROM stock;
-- => [1, "c", 11, {"w": 1, "h": 9}, 22]
-- => [2, "a", 1, null, 2]
-- => [5, null, 50, null, 100]
-- Every new value is made of the old row.
UPDATE stock SET sku = count, count = sku WHERE shelf IS NULL;
SELECT sku, count FROM stock WHERE shelf IS NULL;
-- => [50, 5]

-- One bad value stops the whole statement.
UPDATE stock SET sku = nullif(sku, 2);
-- ! sku
UPDATE stock SET count = count / 2;
-- ! count
UPDATE stock SET doubled = 1;
-- ! is generated
UPDATE stock SET count = 1, count = 2;
-- ! twice
UPDATE stock SET cuont = 1;
-- ! Did you mean count?
DELETE FROM stock WHERE sku;
-- ! BOOLEAN
DELETE FROM information_schema.job_history;
-- ! read-only
UPDATE system.dead_letters SET error = '';
-- ! read-only
DELETE FROM head;
-- ! view
SELECT sum(sku), sum(count) FROM stock;
-- => [53, 17]

INSERT OVERWRITE stock PARTITION (shelf = 'c') VALUES (6, 60, NULL), (7, 70, NULL);
-- => [2, 1]
INSERT OVERWRITE stock PARTITION (count = 1) VALUES (6, 'a', NULL);
-- ! not partitioned by
SET spark.sql.sources.partitionOverwriteMode = dynamic;
INSERT OVERWRITE stock VALUES (8, 'a', 80, NULL), (9, 'd', 90, NULL);
-- => [2, 1]
SELECT partition, records FROM (SHOW PARTITIONS stock);
-- => ["shelf=null", 1]
-- => ["shelf=a", 1]
-- => ["shelf=c", 2]
-- => ["shelf=d", 1]
SET spark.sql.sources.partitionOverwriteMode = static;
INSERT OVERWRITE TABLE stock SELECT min(sku), 'e', sum(count), NULL FROM stock;
-- => [1, 5]
SELECT sku, count FROM stock;
-- => [6, 305]
TRUNCATE TABLE stock;
SELECT operation, s->>'total-records', (SELECT count(*) FROM stock) FROM head;
-- => ["delete", "0", 0]

ALTER TABLE stock SET TBLPROPERTIES ('write.delete.mode' = 'copy-on-write');
INSERT INTO stock (sku) VALUES (1), (2), (3);
DELETE FROM stock WHERE sku = 2;
SELECT operation, s->>'total-delete-files', s->>'total-records' FROM head;
-- => ["overwrite", "0", "2"]
ALTER TABLE stock SET TBLPROPERTIES ('write.update.mode' = 'copy');
-- ! write.update.mode

-- OPTIMIZE folds deletes in.
UPDATE stock SET count = 7 WHERE sku = 1;
OPTIMIZE stock;
SELECT operation, s->>'total-delete-files', s->>'total-records' FROM head;
-- => ["replace", "0", "2"]
SELECT sku, count FROM stock;
-- => [1, 7]
-- => [3, 1]

-- A CHAR is compared as it is stored.
CREATE TABLE flags (code CHAR(3), nest STRUCT<short: CHAR(2)>);
INSERT INTO flags VALUES ('NO', struct('N')), ('SWE', struct('S'));
DELETE FROM flags WHERE code <> 'NO' AND code NOT IN (SELECT 'SWE ') OR nest.short NOT IN ('N', 'S');
-- => [0]
MERGE INTO flags USING (SELECT 'NO' AS code) s ON flags.code = s.code WHEN NOT MATCHED THEN INSERT (code) VALUES (s.code);
-- => [0, 0, 0]

CREATE TABLE pairs AS SELECT * FROM VALUES (1, 'a'), (1, 'b'), (2, 'a'), (3, NULL) AS v(n, s);
WITH old AS (SELECT 1 AS n, 'a' AS s), older AS (SELECT * FROM old) DELETE FROM pairs WHERE (n, s) IN (SELECT * FROM older);
-- => [1]
WITH more AS (SELECT 4, 'd') INSERT INTO pairs SELECT * FROM more;
UPDATE public.pairs SET public.pairs.n = 5 WHERE n = 4;
SELECT n, (n, s) IN (SELECT * FROM VALUES (1, NULL), (5, 'd')) FROM pairs;
-- => [1, null]
-- => [2, false]
-- => [3, false]
-- => [5, true]
