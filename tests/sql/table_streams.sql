-- @topic alarms
-- @send before the stream
CREATE STORAGE CONNECTION plant
 TYPE kafka
BOOTSTRAP_SERVERS = ['${KAFKA}']
SECURITY_PROTOCOL = 'PLAINTEXT';
CREATE EXTERNAL TABLE alarm_topic (
 key_column binary,
 value_column binary NOT NULL)
USING kafka
OPTIONS (   'group_id' = 'alarm_group',    'topics' = 'alarms')
CONNECTION plant;
CREATE TABLE STREAM new_alarms
ON TABLE alarm_topic
WITH PROPERTIES (
    'table_stream_mode' = 'append_only'
);
-- @send smoke
-- @send test
SELECT CAST(value AS STRING) FROM new_alarms;
-- => ["smoke"]
-- => ["test"]
SELECT *, offset FROM alarm_topic WHERE value = value_column AND offset = 1;
-- => [null, "c21va2U=", 1]
SELECT name, category, type, enabled FROM (SHOW CONNECTIONS);
-- => ["plant", "STORAGE", "KAFKA", "ENABLED"]
SELECT schema_name, name, table_name, mode FROM (SHOW TABLE STREAMS);
-- => ["public", "new_alarms", "lakepipe.public.alarm_topic", "APPEND_ONLY"]

-- INSERT moves the stream, past filtered rows too, unless it fails.
CREATE TABLE first_target (text STRING);
INSERT INTO first_target SELECT value::string::int FROM new_alarms;
-- ! cannot cast 'smoke'
INSERT INTO first_target SELECT value::string FROM new_alarms WHERE value::string <> 'test';
-- => [1]
-- @restart
SELECT count(*) FROM new_alarms;
-- => [0]
-- @send heat
DROP TABLE first_target;
DESC TABLE STREAM new_alarms;
-- ~ {"0":3}

CREATE TABLE alarm_log (
    a TIMESTAMP,
    b STRING
);
CREATE VCLUSTER plant_loader;
CREATE PIPE alarm_feed
VIRTUAL_CLUSTER = 'plant_loader'
AS
COPY INTO alarm_log
FROM (
    SELECT CURRENT_TIMESTAMP(), CAST(value AS STRING) FROM new_alarms
);
ALTER PIPE alarm_feed REFRESH;
SELECT a BETWEEN now() - INTERVAL 1 HOUR AND now(), b FROM alarm_log;
-- => [true, "heat"]
DESC PIPE EXTENDED alarm_feed;
-- ~ kafka_table_stream:lakepipe.public.new_alarms
-- ~ ((virtual_cluster,plant_loader))
-- ~ "offsetLag":0
INSERT INTO alarm_log SELECT now(), 'x' FROM new_alarms;
-- ! belongs to pipe public.alarm_feed
CREATE PIPE second AS INSERT INTO alarm_log SELECT now(), 'x' FROM new_alarms;
-- ! already reads this table stream
DROP CONNECTION plant;
-- ! external table public.alarm_topic
DROP TABLE alarm_topic;
-- ! table stream public.new_alarms
DROP PIPE alarm_feed;
-- @send flood
SELECT value::string FROM new_alarms;
-- => ["flood"]
DROP TABLE STREAM new_alarms;
DROP TABLE alarm_topic;
DROP CONNECTION plant;
CREATE TABLE STREAM s ON TABLE alarm_log WITH PROPERTIES ('table_stream_mode' = 'append_only');
-- ! Kafka external table
