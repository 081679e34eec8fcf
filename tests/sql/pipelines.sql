-- Sources, sinks and pipelines: what is refused, dead letters, joins, and removal.
-- @topic pipeline_visits
-- @send {"shop":1,"total":"12,50"}
-- @send {"shop":2,"total":"3.00","items":["a","b"]}
CREATE STORAGE CONNECTION broker TYPE kafka BOOTSTRAP_SERVERS = ['${KAFKA}'];
CREATE TABLE visits (shop INT, total STRING, items TEXT[])
WITH (connector = 'kafka', connection = 'broker', topic = 'pipeline_visits', format = 'json', 'source.offset' = 'earliest',
      client_configs = 'fetch.min.bytes=1, client.id=visits');
CREATE TABLE shops AS SELECT * FROM VALUES (1, 'north'), (2, 'south') AS v(id, name);
CREATE TABLE sales (shop STRING, total DECIMAL(6,2))
WITH (connector = 'iceberg', namespace = 'books', table_name = 'ledger', 'rolling_policy.interval' = interval '200 milliseconds')
PARTITIONED BY (shop);
SHOW CREATE TABLE sales;
-- ~ 'table_name' = 'ledger'
-- ~ PARTITIONED BY (shop)
CREATE STREAMING PIPELINE books.p AS INSERT INTO sales SELECT name, total FROM visits JOIN shops ON shop = id;
SELECT * FROM books.ledger;
-- => ["south", "3.00"]
SELECT get_json_object(result, '$.name') FROM (SHOW PIPELINES);
-- => ["books.p"]
SELECT offset FROM (SHOW DEAD LETTERS FOR PIPELINE books.p);
-- => [0]
CREATE OR REPLACE STREAMING PIPELINE books.p
AS INSERT INTO sales SELECT name, replace(total, ',', '.') FROM visits JOIN shops ON shop = id;
ALTER STREAMING PIPELINE books.p REPLAY DEAD LETTERS;
-- => [1, 1, 0, null]
ALTER STREAMING PIPELINE books.p REPLAY DEAD LETTERS;
-- => [0, 0, 0, null]
SELECT * FROM sales;
-- => ["south", "3.00"]
-- => ["north", "12.50"]

-- A sink without columns takes its table's.
CREATE TABLE again WITH (connector = 'iceberg', namespace = 'books', table_name = 'ledger');
CREATE STREAMING PIPELINE items WITH (checkpoint_interval = '100 ms')
AS INSERT INTO again (shop) SELECT item FROM visits LATERAL VIEW explode(items) AS item;
SELECT shop FROM again WHERE total IS NULL;
-- => ["a"]
-- => ["b"]
CREATE TABLE wrong (total INT) WITH (connector = 'iceberg', namespace = 'books', table_name = 'ledger');
-- ! DECIMAL(6,2)

CREATE STREAMING PIPELINE q AS INSERT INTO sales SELECT 'all', sum(shop) FROM visits;
-- ! aggregate
CREATE STREAMING PIPELINE q AS INSERT INTO sales SELECT DISTINCT shop, total FROM visits;
-- ! DISTINCT
CREATE STREAMING PIPELINE q AS INSERT INTO sales SELECT shop, rank() OVER (ORDER BY shop) FROM visits;
-- ! window function
CREATE STREAMING PIPELINE q AS INSERT INTO sales SELECT shop, total FROM visits LIMIT 1;
-- ! LIMIT
CREATE STREAMING PIPELINE q AS INSERT INTO sales SELECT name, id FROM shops;
-- ! Kafka source
CREATE STREAMING PIPELINE q AS INSERT INTO visits SELECT * FROM visits;
-- ! can only be read
CREATE STREAMING PIPELINE q WITH (paralelism = 2) AS INSERT INTO sales SELECT shop, total FROM visits;
-- ! Did you mean parallelism
CREATE STREAMING PIPELINE q WITH (checkpoint_interval = 10) AS INSERT INTO sales SELECT shop, total FROM visits;
-- ! with its unit
CREATE STREAMING PIPELINE q WITH (checkpoint_interval = '25 hours') AS INSERT INTO sales SELECT shop, total FROM visits;
-- ! 1 day
CREATE PIPE q AS COPY INTO sales FROM (SELECT shop, total FROM visits);
-- ! CREATE STREAMING PIPELINE
RESTART PIPELINE items;
-- ! Failed and Finished
START PIPELINE item;
-- ! Did you mean public.items
CREATE TABLE s (n INT) WITH (connector = 'kafka', connection = 'broker', topic = 't', format = 'json', 'source.ofset' = 'earliest');
-- ! Did you mean source.offset
CREATE TABLE s (n INT) WITH (connector = 'kafka', type = 'sink');
-- ! only be a source
CREATE TABLE s (n INT) WITH (connector = 'kafka', connection = 'broker', topic = 't', format = 'raw_string');
-- ! of type STRING
CREATE TABLE s (n INT, m INT GENERATED ALWAYS AS (x)) WITH (connector = 'kafka', connection = 'broker', topic = 't', format = 'json');
-- ! column m: unknown column x
CREATE TABLE s (n INT METADATA FROM 'partition');
-- ! only a Kafka source
CREATE TABLE missing (n INT) WITH (connector = 'kafka', connection = 'broker', topic = 'no_such_topic', format = 'json');
CREATE STREAMING PIPELINE q AS INSERT INTO sales SELECT n, n FROM missing;
-- ! no_such_topic

DROP PIPELINE items;
-- ! STOP PIPELINE
DROP TABLE visits;
-- ! pipeline books.p
DROP TABLE shops;
-- ! pipeline books.p
DROP TABLE sales;
-- ! pipeline books.p
DROP TABLE books.ledger;
-- ! sink public.sales
DROP CONNECTION broker;
-- ! source public.visits
STOP PIPELINE items;
DESCRIBE PIPELINE items;
-- ~ "state":"Stopped"
DROP PIPELINE items;
DROP TABLE again;
SELECT count(*) FROM books.ledger;
-- => [4]
