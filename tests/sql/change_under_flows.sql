-- Rows are changed and tables reshaped while flows load them.
-- @topic meter_readings
-- @send {"meter":1,"kwh":"1.5","site":{"town":"Bergen","floor":2}}
-- @send {"meter":2,"kwh":"2.5","site":{"town":"Bodø","floor":0}}
-- @send {"meter":"none"}
CREATE TABLE feed (meter INT, kwh STRING, site STRUCT<town: STRING, floor: INT>)
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'meter_readings', format = 'json', source.offset = 'earliest');
CREATE TABLE readings (meter INT, kwh STRING, site STRUCT<town: STRING, floor: INT>, spare INT);
CREATE STREAMING PIPELINE fill WITH (checkpoint_interval = '100 ms') AS INSERT INTO readings (meter, kwh, site) SELECT * FROM feed;
ALTER STREAMING PIPELINE fill REFRESH;

DELETE FROM readings WHERE meter = 1;
UPDATE readings SET spare = 1, site.floor = 5;
INSERT INTO readings (meter) VALUES (100);
DELETE FROM system.dead_letters WHERE value::string LIKE '%none%';
-- => [1]
SELECT status FROM (VERIFY PIPELINE fill DEEP);
-- => ["OK"]

ALTER TABLE readings RENAME COLUMN meter TO meter_id;
ALTER TABLE readings RENAME COLUMN site.town TO city;
ALTER TABLE readings ALTER COLUMN site.floor FIRST;
ALTER TABLE readings ALTER COLUMN site FIRST;
ALTER TABLE readings ALTER COLUMN kwh TYPE DECIMAL(5,1);
ALTER TABLE readings DROP COLUMN spare;
ALTER TABLE readings ADD PARTITION FIELD site.city;
ALTER TABLE readings SET TBLPROPERTIES ('format-version' = '3');
ALTER TABLE readings RENAME TO usage;
-- @send {"meter":3,"kwh":"3.5","site":{"town":"Molde","floor":1}}
SELECT * FROM usage;
-- => [{"floor": 5, "city": "Bodø"}, 2, "2.5"]
-- => [{"floor": 1, "city": "Molde"}, 3, "3.5"]
-- => [null, 100, null]
SELECT status FROM (VERIFY PIPELINE fill DEEP);
-- => ["OK"]

ALTER TABLE usage DROP COLUMN kwh;
-- ! pipeline public.fill
ALTER TABLE usage DROP COLUMN site.floor;
-- ! pipeline public.fill
ALTER TABLE usage ALTER COLUMN meter_id TYPE ARRAY<INT> USING array(meter_id);
-- ! pipeline public.fill
CREATE OR REPLACE TABLE usage (meter_id INT);
-- ! pipeline public.fill

-- The position stays through TRUNCATE, and goes back with RESTORE.
ALTER TABLE usage CREATE TAG three;
TRUNCATE TABLE usage;
-- @send {"meter":4,"kwh":"4.5"}
-- @restart
SELECT meter_id FROM usage;
-- => [4]
SELECT status FROM (VERIFY PIPELINE fill DEEP);
-- => ["OK"]
RESTORE TABLE usage TO VERSION AS OF 'three';
SELECT meter_id FROM usage;
-- => [2]
-- => [3]
-- => [4]
-- => [100]
SELECT status FROM (VERIFY PIPELINE fill DEEP);
-- => ["OK"]

-- A flow sees changes to the table that it joins, through a view too, which holds on to the columns that it uses.
CREATE TABLE owners (meter INT, owner STRING, unused INT);
INSERT INTO owners VALUES (3, 'mill', 0), (4, 'dairy', 0);
CREATE VIEW owned AS SELECT meter, owner FROM feed JOIN owners USING (meter);
CREATE TABLE bills (meter INT, owner STRING);
CREATE STREAMING PIPELINE bill WITH (checkpoint_interval = '100 ms') AS INSERT INTO bills SELECT * FROM owned;
ALTER STREAMING PIPELINE bill REFRESH;
UPDATE owners SET owner = 'bakery' WHERE meter = 3;
DELETE FROM owners WHERE meter = 4;
ALTER TABLE owners DROP COLUMN unused;
-- @send {"meter":3}
-- @send {"meter":4}
SELECT * FROM bills;
-- => [3, "mill"]
-- => [4, "dairy"]
-- => [3, "bakery"]
ALTER TABLE owners RENAME COLUMN owner TO firm;
-- ! pipeline public.bill
ALTER TABLE owners RENAME TO firms;
-- ! pipeline public.bill
DROP VIEW owned;
-- ! pipeline public.bill
CREATE OR REPLACE VIEW owned AS SELECT 1 AS meter, 'x' AS owner;
-- ! pipeline public.bill
CREATE OR REPLACE VIEW owned AS SELECT meter, upper(owner) AS owner FROM feed JOIN owners USING (meter);
-- @send {"meter":3}
SELECT count(*), min(owner) FROM bills;
-- => [4, "BAKERY"]

-- A wrongly guessed type is mended in the table, and the letters then load.
-- @topic parcel_codes
-- @send {"code":17}
CREATE TABLE parcel_feed WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'parcel_codes', format = 'json', source.offset = 'earliest');
CREATE TABLE parcels WITH (connector = 'iceberg', schema_evolution = true);
CREATE STREAMING PIPELINE sort WITH (checkpoint_interval = '100 ms') AS INSERT INTO parcels SELECT * FROM parcel_feed;
-- @send {"code":"17-B"}
SELECT count(*) FROM (SHOW DEAD LETTERS FOR PIPELINE sort);
-- => [1]
ALTER TABLE parcels ALTER COLUMN code TYPE STRING;
ALTER STREAMING PIPELINE sort REPLAY DEAD LETTERS;
-- @send {"code":"18-C"}
SELECT * FROM parcels;
-- => ["17"]
-- => ["17-B"]
-- => ["18-C"]

-- A column is renamed, and then the producer's field.
ALTER TABLE parcels RENAME COLUMN code TO label;
-- @send {"code":"19"}
-- @send {"label":"20"}
-- @send {"code":"21","label":"21"}
-- @send {"code":"22","label":"other"}
SELECT * FROM parcels WHERE label > '18-C';
-- => ["19"]
-- => ["20"]
-- => ["21"]
SELECT error FROM (SHOW DEAD LETTERS FOR PIPELINE sort);
-- ~ different values for the column label
CREATE OR REPLACE STREAMING PIPELINE sort AS INSERT INTO parcels (code) SELECT code FROM parcel_feed;
-- ! code is now called label

-- A script that is applied again does not undo what its flow has followed.
-- @topic pairs
-- @send {"a":"A","b":"n/a"}
CREATE TABLE pair_feed (a STRING, b STRING)
WITH (connector = 'kafka', bootstrap_servers = '${KAFKA}', topic = 'pairs', format = 'json', source.offset = 'earliest');
CREATE TABLE pairs (a STRING, b STRING);
CREATE STREAMING PIPELINE pair AS INSERT INTO pairs BY NAME SELECT * FROM pair_feed;
ALTER TABLE pairs RENAME COLUMN a TO c;
ALTER TABLE pairs RENAME COLUMN b TO a;
ALTER TABLE pairs RENAME COLUMN c TO b;
CREATE OR REPLACE STREAMING PIPELINE pair AS INSERT INTO pairs BY NAME SELECT * FROM pair_feed;
-- ! a would go into a, and no longer into b
SHOW CREATE PIPELINE pair;
-- ~ pairs (b, a) SELECT

ALTER TABLE pairs ALTER COLUMN a TYPE INT USING length(a);
-- ! pipeline public.pair
ALTER TABLE pairs ALTER COLUMN a TYPE INT USING try_cast(a AS INT);
SELECT status FROM (VERIFY PIPELINE pair DEEP);
-- => ["OK"]
