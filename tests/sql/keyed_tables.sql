-- INSERT into a table with a key replaces the row that has it, wherever that is.
CREATE TABLE stock (shop STRING, item INT, amount INT, day DATE, PRIMARY KEY (shop, item) NOT ENFORCED) PARTITIONED BY (day);
INSERT INTO stock VALUES ('a', 1, 5, '2026-03-01'), ('a', 2, 6, '2026-03-01'), ('b', 1, 7, '2026-03-02'), ('a', 1, 8, '2026-03-02');
-- => [3, 1, 0]
INSERT INTO stock VALUES ('a', 2, 9, '2026-03-03'), ('b', 2, 1, NULL);
-- => [1, 1, 0]
SELECT * FROM stock;
-- => ["a", 1, 8, "2026-03-02"]
-- => ["a", 2, 9, "2026-03-03"]
-- => ["b", 1, 7, "2026-03-02"]
-- => ["b", 2, 1, null]
SHOW CREATE TABLE stock;
-- ~ PRIMARY KEY (shop, item)
-- ~ 'write.upsert.enabled' = 'true'
INSERT INTO stock VALUES (NULL, 1, 1, NULL);
-- ! NULL in the NOT NULL column shop

-- No other statement can leave a key there twice.
UPDATE stock SET item = 2 WHERE shop = 'a' AND item = 1;
-- ! would have the key shop = a, item = 2 twice
MERGE INTO stock t USING (SELECT 'b' AS shop, 1 AS item) s ON false WHEN NOT MATCHED THEN INSERT (shop, item) VALUES (s.shop, s.item);
-- ! would have the key shop = b, item = 1 twice
UPDATE stock SET item = 3 - item;
-- => [4]
DELETE FROM stock WHERE shop = 'b';
INSERT INTO stock VALUES ('b', 1, 0, NULL), ('a', 1, 0, NULL);
-- => [1, 1, 0]
OPTIMIZE stock;
ALTER TABLE stock ALTER COLUMN item TYPE BIGINT;
INSERT INTO stock VALUES ('a', 2, 2, NULL);
-- => [0, 1, 0]
INSERT OVERWRITE stock VALUES ('c', 1, 1, NULL), ('c', 1, 2, NULL);
SELECT shop, amount FROM stock;
-- => ["c", 2]
ALTER TABLE stock DROP COLUMN shop;
-- ! DROP PRIMARY KEY

-- The highest sequence value wins, and a tie goes to the later.
CREATE TABLE prices (item INT PRIMARY KEY, version DECIMAL(20, 1), price INT) TBLPROPERTIES ('lakepipe.upsert.sequence-by' = 'version', 'format-version' = '3');
INSERT INTO prices VALUES (1, 2, 20), (1, -3, 10), (2, 1.5, 1), (2, 1.5, 2);
-- => [2, 1, 1]
INSERT INTO prices VALUES (1, 1.9, 0), (2, 1.5, 3);
-- => [0, 1, 1]
SELECT item, price FROM prices;
-- => [1, 20]
-- => [2, 3]
INSERT INTO prices VALUES (3, NULL, 0);
-- ! NULL in the column version
ALTER TABLE prices DROP COLUMN version;
-- ! names the column 'version'

-- A table that keeps the first row writes no deletes.
CREATE TABLE clicks (id STRING PRIMARY KEY, n INT) TBLPROPERTIES ('lakepipe.upsert.keep' = 'first');
INSERT INTO clicks VALUES ('x', 1), ('x', 2), ('y', 3);
INSERT INTO clicks VALUES ('y', 4), ('z', 5);
-- => [1, 0, 1]
SELECT * FROM clicks;
-- => ["x", 1]
-- => ["y", 3]
-- => ["z", 5]
SELECT DISTINCT operation FROM (SHOW SNAPSHOTS FOR clicks);
-- => ["append"]

CREATE TABLE later (id INT, n INT);
INSERT INTO later VALUES (1, 1), (1, 2), (NULL, 3);
ALTER TABLE later ADD PRIMARY KEY (id);
-- ! the column id has NULLs
DELETE FROM later WHERE n = 3;
ALTER TABLE later ADD PRIMARY KEY (id);
-- ! 1 key(s) are in the table more than once, such as id = 1
DELETE FROM later WHERE n = 2;
ALTER TABLE later ADD CONSTRAINT pk PRIMARY KEY (id) NOT ENFORCED;
INSERT INTO later VALUES (1, 9);
ALTER TABLE later DROP PRIMARY KEY;
INSERT INTO later VALUES (1, 8);
SELECT n FROM later;
-- => [9]
-- => [8]

CREATE TABLE t (a INT PRIMARY KEY, b INT PRIMARY KEY);
-- ! a table has one PRIMARY KEY
CREATE TABLE t (amount INT, PRIMARY KEY (amuont));
-- ! Did you mean amount?
CREATE TABLE t (a DOUBLE PRIMARY KEY);
-- ! cannot be part of a key
CREATE TABLE t (a INT) TBLPROPERTIES ('lakepipe.upsert.keep' = 'first');
-- ! is for a table with a key
CREATE TABLE t (a INT PRIMARY KEY) TBLPROPERTIES ('lakepipe.upsert.within' = 'a week');
-- ! must be a time such as '7 days'
CREATE TABLE t (a INT PRIMARY KEY) TBLPROPERTIES ('lakepipe.upsert.sequence_by' = 'a');
-- ! lakepipe.upsert.sequence-by
