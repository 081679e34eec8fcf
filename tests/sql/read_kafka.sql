-- @topic probe_a 2
-- @send 10
-- @send oops
-- @send 12
-- @topic probe_b
-- @send 20
SELECT offset FROM read_kafka('${KAFKA}', 'probe_a', '', '', '{"0":1}', '{"0":2}', '', '', 'RAW', 'Raw', 0);
-- => [1]
SELECT count(*) FROM read_kafka('${KAFKA}', 'probe_a, probe_b', '', 'g', 'earliest', 'latest', '', '', 'raw', 'raw', 0, map());
-- => [4]
SELECT topic, count(*) FROM read_kafka('${KAFKA}', '', 'probe_[ab]', 'g', '', '', '', '', 'raw', 'raw', 0, map()) GROUP BY ALL;
-- => ["probe_a", 3]
-- => ["probe_b", 1]
SELECT count(*) FROM read_kafka('${KAFKA}', 'probe_a', '', 'g', 'latest', '', '', '', 'raw', 'raw', 0, map());
-- => [0]
SELECT * FROM read_kafka('${KAFKA}', 'probe_a', '', 'g', '{"7":0}', '', '', '', 'raw', 'raw', 0, map());
-- ! has no partition 7
SELECT * FROM read_kafka('${KAFKA}', 'probe_a', '', 'g', '0', '', '', '', 'raw', 'raw', 0, map());
-- ! not a position
SELECT * FROM read_kafka('${KAFKA}', 'probe_a');
-- ! 11 or 12 arguments

-- Argument 11 says how many bad records a read may pass over.
SELECT value::string::int FROM read_kafka('${KAFKA}', 'probe_a', '', 'g', '', '', '', '', 'raw', 'raw', 0, map());
-- ! cannot cast 'oops' to INT
SELECT value::string::int FROM read_kafka('${KAFKA}', 'probe_a', '', 'g', '', '', '', '', 'raw', 'raw', 1, map());
-- => [10]
-- => [12]
SELECT sum(parse_json(value::string)::int), count(*) FROM read_kafka('${KAFKA}', 'probe_a', '', 'g', '', '', '', '', 'raw', 'raw', 1, map());
-- => [22, 2]
SELECT value::string::date FROM read_kafka('${KAFKA}', 'probe_a', '', 'g', '', '', '', '', 'raw', 'raw', 2, map());
-- ! more than 2 bad record
