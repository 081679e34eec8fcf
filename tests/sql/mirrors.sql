-- A mirror keeps a table for each topic of its pattern, with the messages' columns and key.
-- @topic shop.sales.Orders
-- @keyed {"id":1} {"before":null,"after":{"id":1,"total":5},"op":"c","source":{"lsn":1}}
-- @keyed {"id":2} {"before":null,"after":{"id":2,"total":6},"op":"c","source":{"lsn":2}}
-- @topic shop.sales.events
-- @send {"what":"opened"}
-- @send {"what":"opened"}
-- @topic shop.sales.keyless
-- @send {"before":null,"after":{"n":1},"op":"c","source":{"lsn":3}}
-- @topic shop.web.events
-- @send {"what":"clicked"}
-- @topic shop.sales.empty
-- @topic other.orders
CREATE MIRROR m INTO SCHEMA shop WITH (bootstrap_servers = '${KAFKA}', topic_pattern = 'shop[.].*', checkpoint_interval = '200 milliseconds');
SELECT * FROM shop.orders;
-- => [1, 5]
-- => [2, 6]
SELECT count(*) FROM shop.events;
-- => [2]
SELECT topic, table_name, state, primary_key FROM (DESC MIRROR m);
-- => ["shop.sales.Orders", "lakepipe.shop.orders", "Running", "id"]
-- => ["shop.sales.empty", "lakepipe.shop.empty", "Waiting", null]
-- => ["shop.sales.events", "lakepipe.shop.events", "Running", null]
-- => ["shop.sales.keyless", "lakepipe.shop.keyless", "Failed", null]
-- => ["shop.web.events", "lakepipe.shop.events", "Failed", null]
DESC MIRROR m;
-- ~ its messages have no key
-- ~ topic 'shop.sales.events' has the table events already
SELECT name, state, tables, tables_in_trouble FROM (SHOW MIRRORS);
-- => ["m", "Running", 2, 2]
DROP SCHEMA shop;
-- ! mirror public.m

STOP MIRROR m;
-- @restart
-- @topic shop.sales.late
-- @keyed {"id":1} {"before":null,"after":{"id":1},"op":"c","source":{"lsn":1}}
-- @keyed {"id":2} {"before":null,"after":{"id":2},"op":"c","source":{"lsn":2}}
SELECT DISTINCT state FROM (SHOW PIPELINES);
-- => ["Stopped"]
START MIRROR m;
-- @keyed {"id":1} {"before":{"id":1},"after":null,"op":"d","source":{"lsn":3}}
-- @keyed {"id":2} {"before":null,"after":{"id":2,"added":"yes"},"op":"u","source":{"lsn":4}}
SELECT * FROM shop.late;
-- => [2, "yes"]

-- Its tables outlast it, and a new one of its name goes on where it stopped.
DROP MIRROR m;
SELECT count(*) FROM (SHOW TABLES);
-- => [0]
CREATE MIRROR m INTO SCHEMA shop WITH (bootstrap_servers = '${KAFKA}', topic_pattern = 'shop[.]sales[.](events)');
SELECT count(*) FROM shop.events;
-- => [2]

CREATE MIRROR m INTO SCHEMA shop WITH (bootstrap_servers = '${KAFKA}', topic_pattern = 'x');
-- ! already exists
CREATE MIRROR n INTO SCHEMA s WITH (bootstrap_servers = '${KAFKA}');
-- ! a mirror needs the option topic_pattern
CREATE MIRROR n INTO SCHEMA s WITH (bootstrap_servers = '${KAFKA}', topic_pattern = '(');
-- ! regular expression
CREATE MIRROR n INTO SCHEMA s WITH (bootstrap_servers = '${KAFKA}', topic_pattern = 'x', format = 'debezium_jsno');
-- ! Did you mean debezium_json?
CREATE MIRROR n INTO SCHEMA system WITH (bootstrap_servers = '${KAFKA}', topic_pattern = 'x');
-- ! system
