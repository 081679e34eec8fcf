CREATE SCHEMA farm;
USE farm;
CREATE TABLE trees (kind STRING NOT NULL COMMENT 'Latin', height INT DEFAULT 1) COMMENT 'planted';
INSERT INTO trees VALUES ('pinus', 30), ('pinus', 12), ('betula', 20);
CREATE VIEW tallest (kind, metres) COMMENT 'one a kind' AS
SELECT * FROM trees QUALIFY rank() OVER (PARTITION BY kind ORDER BY height DESC) = 1;
CREATE VIEW everything AS SELECT * FROM trees;

-- A view means the same in any schema, after a restart, and after its table has grown.
USE public;
CREATE TABLE trees (other INT);
ALTER TABLE farm.trees ADD COLUMN age INT FIRST;
-- @restart
SELECT t.metres FROM farm.tallest t WHERE kind = 'pinus';
-- => [30]
SELECT * FROM farm.everything WHERE height = 12;
-- => ["pinus", 12]
WITH trees AS (SELECT 1) SELECT count(*) FROM farm.everything;
-- => [3]
SELECT view_name FROM (SHOW VIEWS IN farm LIKE 't*');
-- => ["tallest"]
SHOW CREATE TABLE farm.tallest;
-- ~ CREATE VIEW
-- ~ QUALIFY

SELECT table_name, table_type, row_count, comment FROM information_schema.tables WHERE table_schema = 'farm';
-- => ["trees", "MANAGED_TABLE", 3, "planted"]
-- => ["tallest", "VIEW", null, "one a kind"]
-- => ["everything", "VIEW", null, ""]
SELECT column_name, ordinal_position, data_type, is_nullable, column_default FROM information_schema.columns
WHERE table_schema = 'farm' AND table_name IN ('trees', 'tallest') AND column_name <> 'age';
-- => ["kind", 2, "string", "NO", null]
-- => ["height", 3, "int", "YES", "1"]
-- => ["kind", 1, "string", "YES", null]
-- => ["metres", 2, "int", "YES", null]

CREATE VIEW trees AS SELECT 1 AS n;
-- ! already exists
CREATE OR REPLACE VIEW farm.everything AS SELECT * FROM farm.everything;
-- ! would read itself
CREATE VIEW twins AS SELECT 1 AS n, 2 AS n;
-- ! two columns n
INSERT INTO farm.everything VALUES ('x', 1);
-- ! view
DROP SCHEMA farm;
-- ! view
DROP TABLE farm.trees;
SELECT * FROM farm.tallest;
-- ! farm.trees does not exist
DROP VIEW farm.tallest;
DROP VIEW farm.tallest;
-- ! does not exist
DROP VIEW IF EXISTS farm.tallest;

-- @topic orchard
-- @send {"tree":{"kind":"malus","Ripe":[8,9]}}
SELECT j:tree.kind::string, j:tree.Ripe[1]::int, variant_get(j, '$.tree.Ripe[0]', 'int')
FROM (SELECT parse_json(value::string) AS j FROM read_kafka(bootstrap_servers => '${KAFKA}', topic => 'orchard', group_id => 'pickers'));
-- => ["malus", 9, 8]
SELECT * FROM read_kafka(bootstrap_servers => '${KAFKA}', topik => 'orchard');
-- ! Did you mean topic?
CREATE STORAGE CONNECTION broker TYPE kafka BOOTSTRAP_SERVERS = ['${KAFKA}'];
SELECT * FROM (SHOW TOPICS IN CONNECTION broker LIKE 'orch*');
-- => ["orchard"]
