-- CREATE OR REPLACE TABLE on a source or sink that pipelines use.
-- @topic replaced_other
-- @topic replaced_visits
-- @send {"shop":1,"total":"3.50","city":"Oslo"}
-- @send {"shop":"two","total":"4.00","city":"Bergen"}
CREATE STORAGE CONNECTION bus TYPE kafka BOOTSTRAP_SERVERS = ['${KAFKA}'];
CREATE OR REPLACE TABLE visits (shop INT, total DECIMAL(6,2))
WITH (connector = 'kafka', connection = 'bus', topic = 'replaced_visits', format = 'json', source.offset = 'earliest');
CREATE OR REPLACE TABLE sales (shop STRING, total DECIMAL(6,2)) WITH (connector = 'iceberg');
CREATE OR REPLACE STREAMING PIPELINE p AS INSERT INTO sales SELECT shop, total FROM visits;
SELECT * FROM sales;
-- => ["1", "3.50"]

-- Another type mends the dead letter, and nothing is loaded twice.
CREATE OR REPLACE TABLE visits (shop STRING, total DECIMAL(6,2), city STRING)
WITH (connector = 'kafka', connection = 'bus', topic = 'replaced_visits', format = 'json', source.offset = 'earliest');
ALTER STREAMING PIPELINE p REPLAY DEAD LETTERS;
-- => [1, 1, 0, null]
-- @send {"shop":"three","total":"5.00","city":"Molde"}
SELECT * FROM sales;
-- => ["1", "3.50"]
-- => ["two", "4.00"]
-- => ["three", "5.00"]

-- The sink gains a column, which the pipeline fills once it is replaced too.
CREATE OR REPLACE TABLE sales (shop STRING, total DECIMAL(6,2), city STRING) WITH (connector = 'iceberg');
-- @send {"shop":"four","total":"6.00","city":"Alta"}
SELECT shop, city FROM sales WHERE total > 5;
-- => ["four", null]
CREATE OR REPLACE STREAMING PIPELINE p AS INSERT INTO sales SELECT * FROM visits;
-- @restart
-- @send {"shop":"five","total":"7.00","city":"Voss"}
SELECT shop, city FROM sales WHERE total > 5;
-- => ["four", null]
-- => ["five", "Voss"]

CREATE OR REPLACE TABLE visits (shop STRING, total DECIMAL(6,2), city STRING)
WITH (connector = 'kafka', connection = 'bus', topic = 'replaced_other', format = 'json');
-- ! pipeline public.p uses public.visits
-- ! topic
CREATE OR REPLACE TABLE visits (city STRING, total DECIMAL(6,2), shop STRING)
WITH (connector = 'kafka', connection = 'bus', topic = 'replaced_visits', format = 'json');
-- ! pipeline public.p uses public.visits
CREATE OR REPLACE TABLE visits (shop STRING, total DECIMAL(6,2))
WITH (connector = 'kafka', connection = 'bus', topic = 'replaced_visits', format = 'json');
-- ! pipeline public.p uses public.visits
CREATE OR REPLACE TABLE visits (shop STRING, total ARRAY<INT>, city STRING)
WITH (connector = 'kafka', connection = 'bus', topic = 'replaced_visits', format = 'json');
-- ! pipeline public.p uses public.visits
CREATE OR REPLACE TABLE visits WITH (connector = 'iceberg');
-- ! is a source
CREATE OR REPLACE TABLE sales (shop STRING, total DECIMAL(6,2)) WITH (connector = 'iceberg');
-- ! fills the column city
CREATE OR REPLACE TABLE sales (shop STRING, total INT, city STRING) WITH (connector = 'iceberg');
-- ! DECIMAL(6,2)
CREATE OR REPLACE TABLE sales (shop STRING, total DECIMAL(6,2), city STRING) WITH (connector = 'iceberg', table_name = 'elsewhere');
-- ! its position is in table
SELECT * FROM elsewhere;
-- ! elsewhere
CREATE TABLE plain (n INT);
CREATE OR REPLACE TABLE plain (n INT) WITH (connector = 'kafka', connection = 'bus', topic = 'replaced_other', format = 'json');
-- ! already exists

-- None of that has changed anything.
-- @send {"shop":"six","total":"8.00","city":"Hamar"}
SELECT count(*), count(DISTINCT shop), max(city) FILTER (WHERE total = 8) FROM sales;
-- => [6, 6, "Hamar"]
SELECT status FROM (VERIFY PIPELINE p);
-- => ["OK"]

-- One that nothing uses may change in any way.
CREATE TABLE spare (n INT) WITH (connector = 'kafka', connection = 'bus', topic = 'replaced_other', format = 'json');
CREATE OR REPLACE TABLE spare (city STRING) WITH (connector = 'kafka', connection = 'bus', topic = 'replaced_visits', format = 'json');
SELECT count(city) FROM spare;
-- => [6]
