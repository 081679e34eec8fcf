-- No edit of a script moves a value into another column unasked.
-- @topic routed_people
-- @send {"id":1,"phone":"p1","country":"NO","loc":{"lat":59.9,"lon":10.7,"alt":1.0}}
CREATE STORAGE CONNECTION bus TYPE kafka BOOTSTRAP_SERVERS = ['${KAFKA}'];
CREATE TABLE people (id INT, phone STRING, loc STRUCT<lat: DOUBLE, lon: DOUBLE>)
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json', source.offset = 'earliest');
CREATE TABLE t (id INT NOT NULL, phone VARCHAR(9), loc STRUCT<lat: DOUBLE, lon: DOUBLE>) WITH (connector = 'iceberg');
CREATE STREAMING PIPELINE p AS INSERT INTO t SELECT * FROM people;
ALTER PIPELINE p REFRESH;
CREATE OR REPLACE TABLE people (id INT, phone STRING, loc STRUCT<lon: DOUBLE, lat: DOUBLE>)
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json', source.offset = 'earliest');
-- ! in loc, the field lon would take the place of lat
CREATE OR REPLACE TABLE people (id INT, phone STRING, loc STRUCT<lat: DOUBLE, alt: DOUBLE>)
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json', source.offset = 'earliest');
-- ! the field alt would take the place of lon
CREATE OR REPLACE TABLE people (id INT, country STRING, loc STRUCT<lat: DOUBLE, lon: DOUBLE>)
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json', source.offset = 'earliest');
-- ! country would go into phone
-- ! declare the new one beside the old

-- A sink does not promise what its table does not do.
CREATE OR REPLACE TABLE t (id INT NOT NULL, phone STRING, loc STRUCT<lat: DOUBLE, lon: DOUBLE>) WITH (connector = 'iceberg');
-- ! is VARCHAR(9)
CREATE OR REPLACE TABLE t (id INT, phone VARCHAR(9), loc STRUCT<lat: DOUBLE, lon: DOUBLE>) WITH (connector = 'iceberg');
-- ! is NOT NULL

-- A new column in the middle, in a script's order. Loading goes on after each statement.
CREATE OR REPLACE TABLE people (id INT, country STRING, phone STRING, loc STRUCT<lat: DOUBLE, lon: DOUBLE>)
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json', source.offset = 'earliest');
-- @restart
-- @send {"id":2,"phone":"p2","country":"SE"}
ALTER PIPELINE p REFRESH;
CREATE OR REPLACE TABLE t (id INT NOT NULL, country STRING, phone VARCHAR(9), loc STRUCT<lat: DOUBLE, lon: DOUBLE>)
WITH (connector = 'iceberg');
CREATE OR REPLACE STREAMING PIPELINE p AS INSERT INTO t SELECT * FROM people;
-- @send {"id":3,"phone":"p3","country":"DK"}
SELECT id, phone, country, loc.lat FROM t;
-- => [1, "p1", null, 59.9]
-- => [2, "p2", null, null]
-- => [3, "p3", "DK", null]
-- The older rows were right when they were loaded.
SELECT status, records_reread FROM (VERIFY PIPELINE p DEEP);
-- => ["OK", 1]

-- The sink's order is no longer the table's.
CREATE TABLE u (id INT, a STRING, b STRING) WITH (connector = 'iceberg');
CREATE STREAMING PIPELINE q AS INSERT INTO u SELECT id, upper(phone), lower(country) FROM people;
CREATE OR REPLACE TABLE u (id INT, b STRING, a STRING) WITH (connector = 'iceberg');
CREATE OR REPLACE STREAMING PIPELINE q AS INSERT INTO u SELECT id, upper(phone), lower(country) FROM people WHERE id > 0;
-- ! upper(phone) would go into b, and no longer into a
SHOW CREATE PIPELINE q;
-- ~ (id, a, b) SELECT
CREATE OR REPLACE STREAMING PIPELINE q AS INSERT INTO u (id, a, b) SELECT id, upper(phone), lower(country) FROM people;
SELECT a, b FROM u WHERE id = 3;
-- => ["P3", "dk"]

-- Aliases take the columns of a * by position, and so does a struct that is no longer short of fields.
CREATE TABLE pairs (country STRING, phone STRING, loc STRUCT<lat: DOUBLE, lon: DOUBLE>)
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json');
CREATE TABLE v (a STRING, b STRING, place STRUCT<lon: DOUBLE, lat: DOUBLE, alt: DOUBLE>);
CREATE STREAMING PIPELINE r AS INSERT INTO v SELECT a, b, place FROM (SELECT * FROM pairs) AS named(a, b, place);
CREATE OR REPLACE TABLE pairs (phone STRING, country STRING, loc STRUCT<lat: DOUBLE, lon: DOUBLE>)
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json');
-- ! the column phone would take the place of country
CREATE OR REPLACE TABLE pairs (country STRING, phone STRING, loc STRUCT<lat: DOUBLE, lon: DOUBLE, alt: DOUBLE>)
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json');
-- ! place.lat would go into place.lon

-- Under schema evolution a new column goes by its name, and the old ones keep their places.
CREATE TABLE grown (id INT, phone STRING, seen BIGINT METADATA FROM 'offset_id')
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json');
CREATE TABLE w (id INT, tel STRING, seen BIGINT) WITH (connector = 'iceberg');
CREATE STREAMING PIPELINE s AS INSERT INTO w SELECT * FROM grown;
CREATE OR REPLACE TABLE w WITH (connector = 'iceberg', schema_evolution = true);
CREATE OR REPLACE TABLE grown (id INT, country STRING, phone STRING, seen BIGINT METADATA FROM 'offset_id')
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json');
CREATE OR REPLACE TABLE grown (id INT, country STRING, phone STRING)
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json');
-- ! nothing would fill seen
CREATE OR REPLACE TABLE grown (id INT, country STRING, seen BIGINT METADATA FROM 'offset_id')
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json');
-- ! nothing would fill tel
CREATE OR REPLACE TABLE grown (id ARRAY<INT>, country STRING, phone STRING, seen BIGINT METADATA FROM 'offset_id')
WITH (connector = 'kafka', connection = 'bus', topic = 'routed_people', format = 'json');
-- ! could not go on
CREATE OR REPLACE STREAMING PIPELINE s AS INSERT INTO w SELECT * FROM grown;
-- ! phone would go into phone, and no longer into tel
-- @send {"id":4,"phone":"p4","country":"FI"}
SELECT id, tel, country, seen FROM w;
-- => [4, "p4", "FI", 3]
