-- If one row of a record fails, none of that record is written, and every other record is.
-- @topic baskets
-- @send {"items":[1,2],"per":1,"code":"ab"}
-- @send {"items":[3,"x",4],"per":1,"code":"ab"}
-- @send {"items":[5],"per":0,"code":"ab"}
-- @send {"items":[2147483647],"per":1,"code":"ab"}
-- @send {"items":[200],"per":1,"code":"ab"}
-- @send {"items":[6],"per":1,"code":"too long"}
-- @send {"items":[],"per":1,"code":"ab"}
-- @send {"items":[7],"per":2,"code":"cd"}
CREATE TABLE t (off BIGINT, item TINYINT, share DOUBLE, code VARCHAR(2), origin STRING DEFAULT 'kafka', twice INT GENERATED ALWAYS AS (item * 2));
CREATE PIPE p RESET_KAFKA_GROUP_OFFSETS = earliest AS COPY INTO t (off, item, share, code) FROM (
  SELECT offset, item::INT + 1, 1 / j['per']::INT, j['code']
  FROM (SELECT offset, parse_json(value::string) j FROM read_kafka('${KAFKA}', 'baskets', '', 'g', '', '', '', '', 'raw', 'raw', 0, map())) LATERAL VIEW explode(j['items']) x AS item);
ALTER PIPE p REFRESH;
SELECT * FROM t;
-- => [0, 2, 1.0, "ab", "kafka", 4]
-- => [0, 3, 1.0, "ab", "kafka", 6]
-- => [7, 8, 0.5, "cd", "kafka", 16]
SELECT offset, regexp_extract(error, 'cannot cast|division by zero|overflows|does not fit TINYINT|too long for the column code', 0) FROM system.dead_letters;
-- => [1, "cannot cast"]
-- => [2, "division by zero"]
-- => [3, "overflows"]
-- => [4, "does not fit TINYINT"]
-- => [5, "too long for the column code"]

-- A guard keeps what it guards from failing, wherever it stands.
CREATE TABLE guarded (a INT, b BOOLEAN, c INT);
CREATE PIPE g RESET_KAFKA_GROUP_OFFSETS = earliest AS INSERT INTO guarded
SELECT CASE WHEN code = '12' THEN code::INT END, per <> 0 AND 1 / per > 0.6, coalesce(per, code::INT)
FROM (SELECT j['per']::INT per, j['code']::STRING code, j['items'] items FROM (SELECT parse_json(value::string) j FROM read_kafka('${KAFKA}', 'baskets', '', 'guarded', '', '', '', '', 'raw', 'raw', 0, map())) WHERE json_array_length(j['items']) = 1)
WHERE get(items, 1)::INT IS NULL AND items[0]::BIGINT < 100 AND items[0]::TINYINT > 0;
ALTER PIPE g REFRESH;
SELECT * FROM guarded;
-- => [null, false, 0]
-- => [null, true, 1]
-- => [null, false, 2]
SELECT count(*) FROM (SHOW DEAD LETTERS FOR PIPE g);
-- => [0]
