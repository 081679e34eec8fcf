-- What pipelines share with pipes: REFRESH, SHOW CREATE, and a listing with columns.
-- @topic statement_taps
-- @send {"n":1,"at":"2026-03-01 12:00:00"}
-- @send {
CREATE SCHEMA bar;
USE bar;
SET TIME ZONE 'Asia/Tokyo';
CREATE TABLE taps (n INT, at TIMESTAMP)
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'statement_taps', format = 'json', source.offset = 'earliest');
CREATE TABLE poured WITH (connector = 'iceberg');
CREATE STREAMING PIPELINE `pour it` COMMENT 'it''s cold' WITH (checkpoint_interval = '1 day', start_paused = true, parallelism = 2)
AS INSERT INTO poured SELECT n, at FROM taps;
USE public;
SET TIME ZONE 'UTC';
SELECT name, schema, state, stop_mode, source, sink, offset_lag, last_checkpoint_at, records_read, error FROM (SHOW PIPELINES);
-- => ["pour it", "bar", "Stopped", "checkpoint", "lakepipe.bar.taps", "lakepipe.bar.poured", 2, null, 0, null]

-- A stopped pipeline stays stopped.
ALTER STREAMING PIPELINE bar.`pour it` REFRESH;
SELECT n, hour(at) FROM bar.poured;
-- => [1, 3]
SELECT state, offset_lag, last_checkpoint_at > timestamp '2026-01-01', records_read, records_rejected, rows_written,
       pipeline_id = get_json_object(result, '$.pipeline_id') FROM (SHOW PIPELINES IN bar);
-- => ["Stopped", 0, true, 2, 1, 1, true]
SELECT count(*) FROM (SHOW PIPELINES IN public);
-- => [0]

-- The text means the same in another schema and time zone.
SHOW CREATE STREAMING PIPELINE bar.`pour it`;
-- ~ CREATE STREAMING PIPELINE lakepipe.bar.`pour it`
-- ~ checkpoint_interval = '86400000 ms'
-- ~ cz.sql.timezone = 'Asia/Tokyo'
-- ~ INSERT INTO lakepipe.bar.poured SELECT n, at FROM lakepipe.bar.taps
ALTER TABLE bar.poured ADD COLUMN note STRING;
SHOW CREATE PIPELINE bar.`pour it`;
-- ~ INSERT INTO lakepipe.bar.poured (n, at) SELECT

ALTER PIPELINE nothing REFRESH;
-- ! nothing
SHOW CREATE PIPE bar.`pour it`;
-- ! pour it
CREATE TABLE late (n INT)
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'statement_taps', format = 'json', source.offset = 'yesterday');
-- ! earliest
CREATE TABLE late (n INT)
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'statement_taps', format = 'json', source.offset = 1772366400000000);
-- ! after the year 9999

-- The defaults are written out too, since another session may have others.
CREATE STREAMING PIPELINE plain AS INSERT INTO bar.poured (n) SELECT n FROM bar.taps;
SHOW CREATE PIPELINE plain;
-- ~ cz.sql.timezone = 'UTC', cz.sql.cast.mode = 'strict'
