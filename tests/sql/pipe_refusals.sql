-- CREATE checks all that it can, and says what to do.
-- @topic refused
-- @topic refused_too
CREATE TABLE t (n INT);
CREATE TABLE u (n INT);
CREATE PIPE p BATCH_SIZE = 1 AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! BATCH_SIZE_PER_KAFKA_PARTITION
CREATE PIPE p BATCH_INTERVAL_IN_SECONDS = '0.01' AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! from 0.1 to
CREATE PIPE p RESET_KAFKA_GROUP_OFFSETS = 'oldest' AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! none, valid, earliest, latest
CREATE PIPE p VIRTUAL_CLUSTER = 'big' AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! CREATE VCLUSTER big
CREATE PIPE p COPY_JOB_HINT = '["size"]' AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! JSON object of strings
CREATE PIPE p AS INSERT INTO t SELECT 1, 2 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! gives 2 column(s), but table public.t takes 1
CREATE PIPE p AS INSERT INTO t SELECT timestamp FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! column n: expected INT, found TIMESTAMP
CREATE PIPE p AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refusd', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! Did you mean refused?
CREATE PIPE p AS INSERT INTO t SELECT n FROM u;
-- ! must read from read_kafka
CREATE PIPE p AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map()), read_kafka('${KAFKA}', 'refused_too', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! one Kafka source
CREATE PIPE p AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', 'earliest', '', '', '', 'raw', 'raw', 0);
-- ! RESET_KAFKA_GROUP_OFFSETS
CREATE PIPE p AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', '', '', '', '', '', 'raw', 'raw', 0);
-- ! group id
CREATE PIPE p AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'json', 0);
-- ! no json schema was found
SELECT count(*) FROM (SHOW PIPES);
-- => [0]

CREATE VCLUSTER small;
CREATE PIPE p VIRTUAL_CLUSTER = small AS INSERT INTO t SELECT n FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map()), u;
CREATE PIPE IF NOT EXISTS p AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
CREATE PIPE p AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'other', '', '', '', '', 'raw', 'raw', 0, map());
-- ! already exists
CREATE PIPE q AS INSERT INTO u SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! pipe public.p already reads
CREATE OR REPLACE PIPE p AS INSERT INTO u SELECT 1 FROM read_kafka('${KAFKA}', 'refused', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! cannot change its source, group or target
CREATE OR REPLACE PIPE p AS INSERT INTO t SELECT 1 FROM read_kafka('${KAFKA}', 'refused_too', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! cannot change its source, group or target
DROP TABLE t;
-- ! pipe public.p
DROP TABLE u;
-- ! pipe public.p
DROP VCLUSTER small;
-- ! pipe public.p
DROP TABLE system.dead_letters;
-- ! read-only
