CREATE TABLE trips (id INT, fare STRING, stop STRUCT<name: STRING, zone: INT>, legs ARRAY<STRUCT<km: FLOAT, note: STRING>>,
  began TIMESTAMP, twice BIGINT GENERATED ALWAYS AS (id * 2)) PARTITIONED BY (months(began));
INSERT INTO trips VALUES (1, '2.50', struct('pier', 1), array(struct(1.5, 'bus')), '2026-01-05 10:00:00'),
  (2, 'free', NULL, NULL, '2026-02-06 11:00:00');

ALTER TABLE trips RENAME COLUMN id TO trip;
ALTER TABLE trips RENAME COLUMN stop.name TO label;
ALTER TABLE trips ALTER COLUMN stop.zone FIRST;
ALTER TABLE trips ALTER COLUMN fare AFTER began;
ALTER TABLE trips DROP COLUMN legs.note;
ALTER TABLE trips ALTER COLUMN legs.element.km TYPE DOUBLE;
ALTER TABLE trips ADD COLUMNS (legs.note INT FIRST, rider STRING COMMENT 'who' AFTER trip);
ALTER TABLE trips ADD COLUMN IF NOT EXISTS rider INT;
ALTER TABLE trips DROP COLUMN IF EXISTS absent;
INSERT INTO trips (trip, began) VALUES (3, '2026-02-07 12:00:00');
-- The new note is not the dropped one.
SELECT * EXCEPT (began) FROM trips;
-- => [1, null, {"zone": 1, "label": "pier"}, [{"note": null, "km": 1.5}], "2.50", 2]
-- => [2, null, null, null, "free", 4]
-- => [3, null, null, null, null, 6]

ALTER TABLE trips RENAME COLUMN rider TO fare;
-- ! already has a column fare
ALTER TABLE trips DROP COLUMN began;
-- ! DROP PARTITION FIELD began_month
ALTER TABLE trips DROP COLUMN trip;
-- ! trip
ALTER TABLE trips DROP COLUMN stop.lable;
-- ! Did you mean label?
ALTER TABLE trips ALTER COLUMN rider SET NOT NULL;
-- ! has NULLs
ALTER TABLE trips ALTER COLUMN trip SET NOT NULL;
INSERT INTO trips (fare) VALUES ('1');
-- ! trip

-- A promotion writes no rows. Any other change converts them all, or none.
ALTER TABLE trips ALTER COLUMN trip TYPE BIGINT;
SELECT count(*) FROM (SHOW SNAPSHOTS FOR trips);
-- => [2]
ALTER TABLE trips ALTER COLUMN fare TYPE DECIMAL(6,2);
-- ! free
-- ! USING
ALTER TABLE trips CREATE TAG as_text;
ALTER TABLE trips ALTER COLUMN fare TYPE DECIMAL(6,2) USING if(fare = 'free', '0', fare);
-- => [3]
ALTER TABLE trips ALTER COLUMN fare TYPE INT;
-- ! fare
ALTER TABLE trips ALTER COLUMN stop.zone TYPE STRING;
SELECT trip, fare, stop.zone FROM trips;
-- => [1, "2.50", "1"]
-- => [2, "0.00", null]
-- => [3, null, null]
SELECT fare FROM trips VERSION AS OF 'as_text' WHERE trip = 2;
-- => ["free"]

ALTER TABLE trips REPLACE PARTITION FIELD began_month WITH years(began);
ALTER TABLE trips ADD PARTITION FIELD truncate(1, stop.label) AS initial;
ALTER TABLE trips ADD PARTITION FIELD days(began);
-- ! REPLACE PARTITION FIELD began_year
ALTER TABLE trips WRITE ORDERED BY trip DESC;
OPTIMIZE trips;
SELECT partition, records FROM (SHOW PARTITIONS trips);
-- => ["began_year=2026/initial=p", 1]
-- => ["began_year=2026/initial=null", 2]
ALTER TABLE trips DROP PARTITION FIELD initial;
ALTER TABLE trips DROP PARTITION FIELD years(began);
OPTIMIZE trips;
OPTIMIZE trips;
SELECT trip, _pos FROM trips;
-- => [3, 0]
-- => [2, 1]
-- => [1, 2]

CREATE TABLE copies LIKE trips;
DESC EXTENDED copies;
-- ~ trip DESC NULLS LAST
-- ~ decimal(6,2)
ALTER TABLE copies RENAME TO trips;
-- ! already exists
CREATE SCHEMA attic;
ALTER TABLE copies RENAME TO attic.old_trips;
SELECT count(*) FROM attic.old_trips;
-- => [0]
SELECT * FROM copies;
-- ! does not exist

-- A replacement keeps the history, and may read what it replaces.
ALTER TABLE trips CREATE TAG as_text;
-- ! already exists
ALTER TABLE trips CREATE OR REPLACE TAG whole RETAIN 7 DAYS;
CREATE OR REPLACE TABLE trips AS SELECT string(trip) AS trip, 1 AS seats FROM trips WHERE trip > 1;
SELECT * FROM trips;
-- => ["2", 1]
-- => ["3", 1]
ALTER TABLE trips CREATE TAG seated;
ALTER TABLE trips DROP COLUMN seats;
ALTER TABLE trips ADD COLUMN later INT;
RESTORE TABLE trips TO VERSION AS OF 'seated';
SELECT * FROM trips WHERE trip = '2';
-- => ["2", 1, null]
CREATE OR REPLACE TABLE trips AS SELECT 1 / (seats - 1) AS broken FROM trips;
-- ! zero
RESTORE TABLE trips TO VERSION AS OF 'whole';
-- @restart
SELECT trip, fare FROM trips;
-- => [1, "2.50"]
-- => [2, "0.00"]
-- => [3, null]
DELETE FROM trips;
RESTORE TABLE trips TO TIMESTAMP AS OF '2001-01-01';
-- ! no snapshot that old
RESTORE TABLE trips TO VERSION AS OF 'as_text';
SELECT max(fare) FROM trips;
-- => ["free"]
ALTER TABLE trips DROP TAG whole;
ALTER TABLE trips DROP TAG whole;
-- ! does not exist
ALTER TABLE trips DROP TAG IF EXISTS whole;

CREATE TABLE zones (n INT, code STRING) PARTITIONED BY (code);
ALTER TABLE zones DROP PARTITION FIELD code;
ALTER TABLE zones ALTER COLUMN code TYPE INT;
-- ! RENAME TO
