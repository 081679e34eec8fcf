-- What lakepipe adds to Spark SQL, or does differently. tests/spark/ holds what it does alike.
SELECT j['a'][1]::INT, j->'a'->>0, j['s']::STRING, j['a']::STRING, j['S'] IS NULL, j['q']::DECIMAL(4,1), j['a'][1] > 1.5
FROM (SELECT parse_json('{"a": [1, 2], "s": "x\\"y", "q": "7.25"}') j);
-- => [2, "1", "x\"y", "[1,2]", true, "7.3", true]
SELECT json_remove(JSON '{"a":{"b":1,"c":[1,2]},"d":2}', '$.a.b', '$.a.c[0]', '$.none')::STRING, json_valid('{'), to_json(struct(parse_json('[1]') AS j));
-- => ["{\"a\":{\"c\":[2]},\"d\":2}", false, "{\"j\":[1]}"]
SELECT datediff('hour', '2026-01-01', '2026-01-02 01:30:00'), DATEDIFF(DAY, '2026-01-01', '2026-01-03'), DATE '2026-01-01' + INTERVAL '7 days';
-- => [25, 2, "2026-01-08"]
SELECT partition, offset, timestamp, key, value, type, json, window, count FROM VALUES (1, 2, 3, 4, 5, 6, 7, 8, 9) t(partition, offset, timestamp, key, value, type, json, window, count);
-- => [1, 2, 3, 4, 5, 6, 7, 8, 9]
SELECT "text", 'a\'); DROP TABLE x; --', 1 AS `"; --`;
-- => ["text", "a'); DROP TABLE x; --", 1]
SELECT ‘a’;
-- ! typographic quote
SELECT list_reverse(array(1));
-- ! unknown function list_reverse
SELECT * FROM read_csv('/etc/passwd');
-- ! unknown table function
SELECT count(*) >= 200 FROM (SHOW FUNCTIONS);
-- => [true]
SHOW FUNCTIONS LIKE 'regexp_ext*';
-- => ["regexp_extract"]
-- => ["regexp_extract_all"]
SELECT a, count(*) FROM VALUES (1) t(a);
-- ! neither in GROUP BY
SELECT repeat('x', 2000000000);
-- ! exceeds 128 MiB

SET cz.sql.timezone = Asia/Shanghai;
SELECT timestamp_millis(1737789688000), current_timezone();
-- => ["2025-01-25 15:21:28", "Asia/Shanghai"]
SET cz.sql.cast.mode = 'tolerant';
SELECT 'x'::INT, CAST(300 AS TINYINT), parse_json('"x"')::DATE;
-- => [null, null, null]
SET cz.sql.castmode = 'strict';
-- ! Did you mean cz.sql.cast.mode?
