-- Without schemas, a decimal's scale and a time's unit are declared, and never guessed.
-- @topic db.public.parts
-- @keyed {"id":1} {"before":null,"after":{"id":1,"price":"BNI=","made":20514,"seen":1772454896789012,"shift":45296789,"doc":"{\"a\":1}","tags":["x"]},"op":"r","source":{"lsn":null,"ts_ms":1772454896000}}
-- @keyed {"id":2} {"before":null,"after":{"id":2,"price":"1234"},"op":"c","source":{"lsn":11}}
-- @keyed {"id":3} {"before":null,"after":{"id":3,"left_at":1772454896789},"op":"c","source":{"lsn":12}}
-- @keyed {"id":4} {"id":4}
CREATE TABLE part_changes (id INT PRIMARY KEY, price DECIMAL(10, 2), made DATE, seen TIMESTAMP_NTZ, left_at TIMESTAMP, shift TIME, doc STRING, tags ARRAY<STRING>,
  changed TIMESTAMP METADATA FROM 'source.ts_ms')
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'db.public.parts', format = 'debezium-json', 'source.offset' = 'earliest',
  'debezium.types' = 'seen=MicroTimestamp, shift=Time');
CREATE TABLE parts (id INT PRIMARY KEY, price DECIMAL(10, 2), made DATE, seen TIMESTAMP_NTZ, left_at TIMESTAMP, shift TIME, doc JSON NOT NULL, tags ARRAY<STRING>, changed TIMESTAMP);
CREATE STREAMING PIPELINE p WITH (checkpoint_interval = '200 milliseconds') AS
INSERT INTO parts SELECT id, price, made, seen, left_at, shift, parse_json(doc), tags, changed FROM part_changes;
SELECT id, price, made, seen, shift, changed FROM parts;
-- => [1, "12.34", "2026-03-02", "2026-03-02 12:34:56.789012", "12:34:56.789000", "2026-03-02 12:34:56"]
SELECT error FROM (SHOW DEAD LETTERS FOR PIPELINE p);
-- ~ it is both a number and base64; set debezium.decimal_handling
-- ~ a number does not say its unit; name its type in debezium.types
-- ~ it has no op
ALTER PIPELINE p DISCARD DEAD LETTERS;

-- Large values that have not changed are not sent. They stay, also across a change of key.
-- @keyed {"id":1} {"before":null,"after":{"id":1,"price":5,"doc":"__debezium_unavailable_value","tags":["__debezium_unavailable_value"]},"op":"u"}
SELECT id, price, doc::STRING, tags FROM parts;
-- => [1, "5.00", "{\"a\":1}", ["x"]]
-- @keyed {"id":5} {"before":{"id":1},"after":{"id":5,"doc":"__debezium_unavailable_value","tags":["y"]},"op":"u"}
-- @keyed {"id":6} {"before":null,"after":{"id":6,"doc":"__debezium_unavailable_value"},"op":"u"}
SELECT id, doc::STRING, tags FROM parts;
-- => [5, "{\"a\":1}", ["y"]]
SELECT error FROM (SHOW DEAD LETTERS FOR PIPELINE p);
-- ~ the column doc was not sent, since it has not changed, and the table has no earlier row

-- Nor is a value taken from before a change that is a dead letter.
-- @keyed {"id":5} {"before":null,"after":{"id":5,"price":"1234","doc":"[2]"},"op":"u"}
-- @keyed {"id":5} {"before":null,"after":{"id":5,"price":7,"doc":"__debezium_unavailable_value"},"op":"u"}
SELECT error FROM (SHOW DEAD LETTERS FOR PIPELINE p) WHERE `offset` = 8;
-- ~ an earlier change of the row is a dead letter
CREATE OR REPLACE TABLE part_changes (id INT PRIMARY KEY, price DECIMAL(10, 2), made DATE, seen TIMESTAMP_NTZ, left_at TIMESTAMP, shift TIME, doc STRING, tags ARRAY<STRING>,
  changed TIMESTAMP METADATA FROM 'source.ts_ms')
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'db.public.parts', format = 'debezium_json', 'source.offset' = 'earliest',
  'debezium.types' = 'seen=MicroTimestamp, shift=Time', 'debezium.decimal_handling' = 'string');
ALTER PIPELINE p REPLAY DEAD LETTERS;
SELECT id, price, doc::STRING FROM parts;
-- => [5, "7.00", "[2]"]
SELECT `offset` FROM (SHOW DEAD LETTERS FOR PIPELINE p);
-- => [6]

-- In a topic of one partition a truncate has its place. A delete needs no more than the message's key.
-- @keyed {"id":7} {"after":{"id":7,"doc":"7"},"op":"c"}
-- @send {"op":"t","source":{}}
-- @keyed {"id":8} {"after":{"id":8,"doc":"8"},"op":"c"}
-- @keyed {"id":9} {"after":{"id":9,"doc":"9"},"op":"c"}
-- @keyed {"id":9} {"before":null,"after":null,"op":"d"}
-- @send {"op":"m","message":{"prefix":"x"}}
SELECT id FROM parts;
-- => [8]
SELECT status FROM (VERIFY PIPELINE p DEEP);
-- => ["OK"]

-- With a column for the op, the changes are a log.
-- @topic db.public.notes 2
-- @keyed {"id":1} {"before":null,"after":{"id":1,"text":"a"},"op":"c","source":{"lsn":5,"connector":"postgresql"}}
-- @keyed {"id":1} {"before":{"id":1,"text":"a"},"after":null,"op":"d","source":{"lsn":6,"connector":"postgresql"}}
-- @keyed {"id":1}
-- @keyed {"id":1} {"before":null,"after":{"id":1,"text":"a"},"op":"c","source":{"lsn":5,"connector":"postgresql"}}
-- @keyed {"id":2} {"before":null,"after":{"id":2,"text":"b"},"op":"c","source":{"lsn":7,"connector":"postgresql"}}
CREATE TABLE note_changes (id INT PRIMARY KEY, text STRING, op STRING METADATA FROM 'op', lsn BIGINT METADATA FROM 'source.lsn')
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'db.public.notes', format = 'debezium_json', 'source.offset' = 'earliest');
CREATE TABLE note_log WITH (connector = 'iceberg');
CREATE STREAMING PIPELINE log WITH (checkpoint_interval = '200 milliseconds') AS INSERT INTO note_log SELECT * FROM note_changes;
SELECT * FROM note_log;
-- => [1, "a", "c", 5]
-- => [1, "a", "d", 6]
-- => [1, "a", "c", 5]
-- => [2, "b", "c", 7]

-- Ordered by the log's position, a connector's repeat changes nothing.
CREATE TABLE notes (id INT PRIMARY KEY, text STRING, lsn BIGINT) TBLPROPERTIES ('lakepipe.upsert.sequence-by' = 'lsn');
CREATE STREAMING PIPELINE n WITH (checkpoint_interval = '200 milliseconds') AS INSERT INTO notes SELECT id, text, lsn FROM note_changes;
SELECT * FROM notes;
-- => [2, "b", 7]

-- Among several partitions a truncate has no place.
-- @send {"op":"t","source":{"lsn":8}}
DESCRIBE PIPELINE n;
-- ~ "state":"Failed"
-- ~ was truncated at offset 5, which cannot be ordered against the topic's other partitions
CREATE OR REPLACE TABLE note_changes (id INT PRIMARY KEY, text STRING, op STRING METADATA FROM 'op', lsn BIGINT METADATA FROM 'source.lsn')
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'db.public.notes', format = 'debezium_json', 'debezium.truncate' = 'skip');
RESTART PIPELINE n;
-- @keyed {"id":3} {"after":{"id":3},"op":"c","source":{"lsn":9}}
SELECT id FROM notes;
-- => [2]
-- => [3]
