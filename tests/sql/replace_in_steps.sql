-- Nor do several edits in a row move a value, or edits where the sink's names are not the source's.
-- @topic renamed_things
CREATE STORAGE CONNECTION bus TYPE kafka BOOTSTRAP_SERVERS = ['${KAFKA}'];
CREATE OR REPLACE TABLE s (a STRING, b STRING)
WITH (connector = 'kafka', connection = 'bus', topic = 'renamed_things', format = 'json');
CREATE OR REPLACE TABLE k (ka STRING, kb STRING) WITH (connector = 'iceberg');
CREATE OR REPLACE STREAMING PIPELINE p AS INSERT INTO k SELECT * FROM s;
CREATE OR REPLACE TABLE s (c STRING, a STRING, b STRING)
WITH (connector = 'kafka', connection = 'bus', topic = 'renamed_things', format = 'json');
CREATE OR REPLACE TABLE k (ka STRING, kb STRING, kc STRING) WITH (connector = 'iceberg');
CREATE OR REPLACE STREAMING PIPELINE p AS INSERT INTO k SELECT * FROM s;
-- ! a would go into kb, and no longer into ka
CREATE OR REPLACE TABLE k (kc STRING, ka STRING, kb STRING) WITH (connector = 'iceberg');
CREATE OR REPLACE STREAMING PIPELINE p AS INSERT INTO k SELECT * FROM s;
-- @send {"a":"a","b":"b","c":"c"}
SELECT ka, kb, kc FROM k;
-- => ["a", "b", "c"]

-- Another source is held to the same. A list says that it is meant.
CREATE OR REPLACE TABLE other (c STRING, a STRING, z STRING)
WITH (connector = 'kafka', connection = 'bus', topic = 'renamed_things', format = 'json');
CREATE OR REPLACE STREAMING PIPELINE p AS INSERT INTO k SELECT * FROM other;
-- ! z would go into kb
CREATE OR REPLACE STREAMING PIPELINE p AS INSERT INTO k (kc, ka, kb) SELECT * FROM other;

-- A query that is rewritten may move its own outputs.
CREATE OR REPLACE STREAMING PIPELINE p AS INSERT INTO k SELECT c, a, z FROM other;
CREATE OR REPLACE STREAMING PIPELINE p AS INSERT INTO k SELECT c, z, a FROM other;
-- @send {"a":"a","z":"z"}
SELECT ka, kb FROM k WHERE kc IS NULL;
-- => ["z", "a"]

-- Fields, also in arrays and from a *.
CREATE OR REPLACE TABLE nested (u ARRAY<STRUCT<x: STRING, y: STRING>>)
WITH (connector = 'kafka', connection = 'bus', topic = 'renamed_things', format = 'json');
CREATE OR REPLACE TABLE n (u ARRAY<STRUCT<x: STRING, y: STRING>>) WITH (connector = 'iceberg');
CREATE OR REPLACE STREAMING PIPELINE q AS INSERT INTO n SELECT u FROM nested;
CREATE OR REPLACE TABLE nested (u ARRAY<STRUCT<x: STRING>>)
WITH (connector = 'kafka', connection = 'bus', topic = 'renamed_things', format = 'json');
-- ! nothing would fill u.y
CREATE OR REPLACE TABLE nested2 (u ARRAY<STRUCT<x: STRING, z: STRING>>)
WITH (connector = 'kafka', connection = 'bus', topic = 'renamed_things', format = 'json');
CREATE OR REPLACE STREAMING PIPELINE q AS INSERT INTO n SELECT u FROM nested2;
-- ! u.z would go into u.y
CREATE OR REPLACE TABLE flat (a STRING, b STRING)
WITH (connector = 'kafka', connection = 'bus', topic = 'renamed_things', format = 'json');
CREATE OR REPLACE TABLE packed (r STRUCT<ka: STRING, kb: STRING>) WITH (connector = 'iceberg');
CREATE OR REPLACE STREAMING PIPELINE r AS INSERT INTO packed SELECT struct(*) FROM flat;
CREATE OR REPLACE TABLE flat (b STRING, a STRING)
WITH (connector = 'kafka', connection = 'bus', topic = 'renamed_things', format = 'json');
-- ! would go into r.kb

-- A sink that is joined gains no column that its reader would trip over.
CREATE OR REPLACE TABLE d (i STRING, x STRING) WITH (connector = 'iceberg');
CREATE OR REPLACE TABLE joined (b STRING, x STRING) WITH (connector = 'iceberg');
CREATE OR REPLACE STREAMING PIPELINE j AS INSERT INTO joined SELECT b, x FROM flat JOIN d ON a = i;
CREATE OR REPLACE TABLE d (i STRING, x STRING, b STRING) WITH (connector = 'iceberg');
-- ! the new column b
CREATE OR REPLACE TABLE d (i STRING, x STRING, y STRING) WITH (connector = 'iceberg');
