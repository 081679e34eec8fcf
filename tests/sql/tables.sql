CREATE SCHEMA shop;
CREATE SCHEMA shop;
-- ! already exists
USE SCHEMA shop;
CREATE TABLE `Odd Name/..` (
  id BIGINT NOT NULL COMMENT 'it\'s the key', `select` TINYINT DEFAULT 1 + 1, at TIMESTAMP,
  day_key STRING GENERATED ALWAYS AS (date_format(at, 'yyyyMMdd')) STORED
) PARTITIONED BY (day_key, bucket(4, id), region VARCHAR(8)) COMMENT 'odd' PROPERTIES ('owner' = 'me');
DESC `odd name/..`;
-- => ["id", "bigint", "it's the key"]
-- => ["select", "tinyint", ""]
-- => ["at", "timestamp", ""]
-- => ["day_key", "string", ""]
-- => ["region", "varchar(8)", ""]
SHOW CREATE TABLE `odd name/..`;
-- ~ `select` tinyint DEFAULT 1 + 1
-- ~ PARTITIONED BY (day_key, bucket(4, id), region) COMMENT 'odd'
INSERT INTO `odd name/..` VALUES (1, 5, '2026-03-02 08:00:00', '007'), (2, 6, NULL, 7);
-- => [2]
INSERT INTO lakepipe.shop.`odd name/..` (region, id) SELECT '../x', 3;
ALTER TABLE `odd name/..` ADD COLUMN note STRING DEFAULT 'new';
ALTER TABLE `odd name/..` SET PROPERTIES ('write.parquet.compression-codec' = 'snappy');
INSERT INTO `odd name/..` (id) VALUES (4);
-- @restart
SELECT * FROM shop.`odd name/..`;
-- => [1, 5, "2026-03-02 08:00:00", "20260302", "007", null]
-- => [2, 6, null, null, "7", null]
-- => [3, 2, null, null, "../x", null]
-- => [4, 2, null, null, null, "new"]
INSERT INTO shop.`odd name/..` (id) VALUES (5), (NULL);
-- ! NULL in the NOT NULL column id
INSERT INTO shop.`odd name/..` (id, day_key) VALUES (5, 'x');
-- ! is generated
SELECT count(*) FROM shop.`odd name/..`;
-- => [4]
SHOW TABLES IN shop;
-- => ["shop", "odd name/..", false]
USE SCHEMA public;
DROP SCHEMA shop;
-- ! table odd name/..
DROP TABLE shop.`odd name/..`;
DROP SCHEMA shop;
SHOW SCHEMAS;
-- => ["public"]
-- => ["system"]

CREATE TABLE t (a INT, A STRING);
-- ! already has a column a
CREATE TABLE t (a INTEGR);
-- ! Did you mean INTEGER?
CREATE TABLE t (a DATE) PARTITIONED BY (hours(a));
-- ! does not apply
CREATE TABLE t (a INT DEFAULT 'many');
-- ! cannot cast 'many'
CREATE TABLE t (a INT, b INT GENERATED ALWAYS AS (c));
-- ! column b: unknown column c
CREATE TABLE t (a INT) TBLPROPERTIES ('write.parquet.compression-codec' = 'rar');
-- ! zstd, snappy
CREATE TABLE t AS SELECT 'x'::INT AS a;
-- ! cannot cast
CREATE TABLE nowhere.t (a INT);
-- ! CREATE SCHEMA nowhere
SELECT count(*) FROM (SHOW TABLES);
-- => [0]
