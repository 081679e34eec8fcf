-- A pipe into a table with a key upserts, and a record without a key is a dead letter.
-- @topic gauge_values
-- @send {"meter":1,"value":10}
-- @send {"meter":2,"value":"many"}
-- @send {"value":30}
-- @send {"meter":3,"value":"lots"}
-- @send {"meter":1,"value":11}
CREATE TABLE meters (meter INT PRIMARY KEY, value INT);
CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = '0.2' RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS
COPY INTO meters FROM (SELECT j['meter']::INT, j['value']::INT FROM (SELECT parse_json(value::string) j
FROM read_kafka('${KAFKA}', 'gauge_values', '', 'g', '', '', '', '', 'raw', 'raw', 10, map())));
SELECT * FROM meters;
-- => [1, 11]
SELECT `offset` FROM (SHOW DEAD LETTERS FOR PIPE p);
-- => [1]
-- => [2]
-- => [3]

-- A later change supersedes its key's letter, so that a replay cannot bring the old row back.
-- @restart
-- @send {"meter":2,"value":20}
SELECT `offset` FROM (SHOW DEAD LETTERS FOR PIPE p);
-- => [2]
-- => [3]
SELECT `offset`, outcome FROM system.closed_letters;
-- => [1, "superseded"]
CREATE OR REPLACE PIPE p BATCH_INTERVAL_IN_SECONDS = '0.2' AS
COPY INTO meters FROM (SELECT j['meter']::INT, try_cast(j['value'] AS INT) FROM (SELECT parse_json(value::string) j
FROM read_kafka('${KAFKA}', 'gauge_values', '', 'g', '', '', '', '', 'raw', 'raw', 10, map())));
ALTER PIPE p REPLAY DEAD LETTERS;
SELECT * FROM meters;
-- => [1, 11]
-- => [2, 20]
-- => [3, null]
SELECT status FROM (VERIFY PIPE p DEEP);
-- => ["OK"]

-- A compacted topic: the key is in the message's key, and a tombstone deletes it.
-- @topic users
-- @keyed 7 {"name":"Ada","active":true}
-- @keyed 8 {"name":"Bo","active":true}
-- @keyed 9 {"name":"Cy","active":true}
-- @keyed 6 not json
CREATE TABLE user_changes (id BIGINT, name STRING, active BOOLEAN, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', bootstrap_servers = '${KAFKA}', topic = 'users', 'key.format' = 'raw', 'value.format' = 'json', 'source.offset' = 'earliest');
CREATE TABLE active_users WITH (connector = 'iceberg');
CREATE STREAMING PIPELINE u WITH (checkpoint_interval = '200 milliseconds') AS
INSERT INTO active_users SELECT upper(name) AS name, id AS user_id FROM user_changes WHERE active;
SELECT * FROM active_users;
-- => ["ADA", 7]
-- => ["BO", 8]
-- => ["CY", 9]
-- A change that no longer passes WHERE deletes its row.
-- @keyed 7
-- @keyed 8 {"name":"Bo","active":false}
-- @keyed 6 {"name":"Di","active":true}
-- @keyed seven
SELECT * FROM active_users;
-- => ["CY", 9]
-- => ["DI", 6]
SELECT error FROM (SHOW DEAD LETTERS FOR PIPELINE u);
-- => ["in the message's key, as key.format reads it: 5 bytes are no binary BIGINT"]
DESCRIBE PIPELINE u;
-- ~ "rows_deleted":2
-- ~ "rows_inserted":4
SELECT status, rows_compared FROM (VERIFY PIPELINE u DEEP);
-- => ["OK", 4]

-- Changes need a key to be applied by, and it must be the source's.
CREATE TABLE plain (id BIGINT, name STRING);
CREATE STREAMING PIPELINE bad AS INSERT INTO plain SELECT id, name FROM user_changes;
-- ! has no key to apply them by
-- ! METADATA FROM 'op'
CREATE TABLE by_name (id BIGINT, name STRING, PRIMARY KEY (id, name));
CREATE STREAMING PIPELINE bad AS INSERT INTO by_name SELECT id, name FROM user_changes;
-- ! must be made of the source's key and nothing else
CREATE STREAMING PIPELINE bad AS INSERT INTO active_users SELECT explode(split(name, ' ')), id FROM user_changes;
-- ! at most one row
INSERT INTO active_users SELECT name, id FROM user_changes;
-- ! which an INSERT would take for new rows

-- A deleted key is remembered, so an older change does not bring it back.
-- @topic versions
-- @keyed {"id":1} {"id":1,"v":5,"__deleted":"false"}
-- @keyed {"id":2} {"id":2,"v":5,"__deleted":"false"}
-- @keyed {"id":1} {"id":1,"v":6,"__deleted":"true"}
-- @keyed {"id":1}
-- @keyed {"id":2} {"id":2,"v":4,"__deleted":"true"}
-- @keyed {"id":2}
CREATE TABLE version_changes (id INT PRIMARY KEY, v INT)
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'versions', format = 'json', 'source.offset' = 'earliest');
CREATE TABLE versions WITH (connector = 'iceberg', 'lakepipe.upsert.sequence-by' = 'v');
CREATE STREAMING PIPELINE v WITH (checkpoint_interval = '200 milliseconds') AS INSERT INTO versions SELECT * FROM version_changes;
SELECT * FROM versions;
-- => [2, 5]
-- @restart
-- @keyed {"id":1} {"id":1,"v":5}
-- @keyed {"id":3} {"id":3}
SELECT * FROM versions;
-- => [2, 5]
SELECT error FROM (SHOW DEAD LETTERS FOR PIPELINE v);
-- ~ NULL in the column v
-- @keyed {"id":1} {"id":1,"v":7}
SELECT * FROM versions;
-- => [1, 7]
-- => [2, 5]
DESCRIBE PIPELINE v;
-- ~ "duplicates_dropped":2

-- Keys are decoded in read_kafka, and into a source's columns.
SELECT DISTINCT key.id FROM read_kafka('${KAFKA}', 'versions', '', '', '', '', '', '', 'json', 'raw', 0, map());
-- => [1]
-- => [2]
-- => [3]
CREATE TABLE with_keys (v INT, id STRING METADATA FROM 'key')
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'versions', format = 'json', 'key.format' = 'json', 'source.offset' = 'earliest');
SELECT id FROM with_keys WHERE v = 7;
-- => ["1"]
DESCRIBE TOPIC versions WITH (bootstrap_servers = '${KAFKA}');
-- ~ primary_key id
-- ~ PRIMARY KEY (id)

-- A late change does not supersede a letter that would beat it, and 0 is a sequence value like any other.
-- @keyed {"id":4} {"id":4,"v":9,"n":"many"}
-- @keyed {"id":4} {"id":4,"v":8,"n":"8"}
-- @keyed {"id":4} {"id":4,"v":0,"__deleted":true}
CREATE TABLE counted_changes (id INT PRIMARY KEY, v INT, n STRING)
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'versions', format = 'json', 'source.offset' = 'earliest');
CREATE TABLE counted (id INT PRIMARY KEY, v INT, n INT) TBLPROPERTIES ('lakepipe.upsert.sequence-by' = 'v');
CREATE STREAMING PIPELINE c AS INSERT INTO counted SELECT id, v, n::INT FROM counted_changes;
SELECT v FROM counted WHERE id = 4;
-- => [8]
CREATE OR REPLACE STREAMING PIPELINE c AS INSERT INTO counted SELECT id, v, try_cast(n AS INT) FROM counted_changes;
ALTER PIPELINE c REPLAY DEAD LETTERS;
SELECT v FROM counted WHERE id = 4;
-- => [9]
-- Debezium's flattening makes a 0 up.
-- @keyed {"id":4} {"id":4,"v":0,"__deleted":"true"}
SELECT count(*) FROM counted WHERE id = 4;
-- => [0]
ALTER TABLE counted RENAME COLUMN v TO version;
INSERT INTO counted VALUES (4, 1, 1);
-- => [0, 0, 1]
ALTER TABLE counted ALTER COLUMN version TYPE DOUBLE;
-- ! remembers deleted keys in its present type
TRUNCATE TABLE counted;
INSERT INTO counted VALUES (4, 1, 1);
-- => [1, 0, 0]
CREATE OR REPLACE TABLE meters AS SELECT * FROM meters;
-- ! would append to a replacement without a key
