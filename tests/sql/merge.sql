CREATE TABLE accounts (id INT NOT NULL, owner STRING, balance DECIMAL(8,2) DEFAULT 0);
INSERT INTO accounts VALUES (1, 'ash', 10), (2, 'birch', 20), (3, 'cedar', 30), (4, 'elm', 0), (5, 'fir', 50);
CREATE TABLE moves (balance DECIMAL(8,2), id INT, owner STRING, closed BOOLEAN);
INSERT INTO moves VALUES (1.5, 1, NULL, false), (0, 2, NULL, true), (0, 3, NULL, NULL), (60, 6, 'oak', false), (70, 7, 'yew', true);

-- Of each kind, the first clause that applies counts.
MERGE INTO accounts a USING moves m ON a.id = m.id
WHEN MATCHED AND m.closed THEN DELETE
WHEN MATCHED AND NOT m.closed THEN UPDATE SET a.balance = a.balance + m.balance
WHEN NOT MATCHED AND NOT closed THEN INSERT *
WHEN NOT MATCHED BY TARGET THEN INSERT (id) VALUES (m.id)
WHEN NOT MATCHED BY SOURCE AND balance = 0 THEN DELETE
WHEN NOT MATCHED BY SOURCE THEN UPDATE SET owner = upper(owner);
-- => [2, 2, 2]
SELECT * FROM accounts;
-- => [1, "ash", "11.50"]
-- => [3, "cedar", "30.00"]
-- => [5, "FIR", "50.00"]
-- => [6, "oak", "60.00"]
-- => [7, null, "0.00"]

MERGE INTO accounts USING (VALUES (1, 'x', 1), (1, 'y', 2)) AS s(id, owner, balance) ON accounts.id = s.id
WHEN MATCHED THEN UPDATE SET *;
-- ! matches more than one row
-- ! QUALIFY
MERGE INTO accounts USING (SELECT * FROM VALUES (1, 'x', 1), (1, 'y', 2) AS v(id, owner, balance)
  QUALIFY row_number() OVER (PARTITION BY id ORDER BY balance DESC) = 1) s ON accounts.id = s.id
WHEN MATCHED THEN UPDATE SET *;
-- => [0, 1, 0]
-- Two matches that both delete agree.
MERGE INTO accounts USING (VALUES (3), (3)) AS s(id) ON accounts.id = s.id WHEN MATCHED THEN DELETE;
-- => [0, 0, 1]
-- Rows alone are an append, which Spark's streaming reader accepts.
MERGE INTO accounts USING (VALUES (1), (8)) AS s(id) ON accounts.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'ivy', DEFAULT);
SELECT operation FROM (SHOW SNAPSHOTS FOR accounts) WHERE refs = 'main';
-- => ["append"]

MERGE INTO accounts a USING (SELECT NULL::INT AS id) s ON a.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id);
-- ! id
MERGE INTO accounts a USING (SELECT 1 AS id) s ON a.id = s.id WHEN MATCHED THEN UPDATE SET *;
-- ! needs the column owner
MERGE INTO accounts a USING moves m ON a.id = m.id WHEN NOT MATCHED THEN INSERT (id) VALUES (a.id);
-- ! unknown column a
MERGE INTO accounts a USING moves m ON a.id = m.id WHEN MATCHED THEN DELETE WHEN MATCHED AND closed THEN DELETE;
-- ! last
SELECT id, owner FROM accounts;
-- => [1, "y"]
-- => [5, "FIR"]
-- => [6, "oak"]
-- => [7, null]
-- => [8, "ivy"]

-- A term of ON that is about one side decides only whether rows match.
CREATE TABLE lamps AS SELECT * FROM VALUES (1, 'off'), (2, 'broken'), (3, NULL), (4, 'off') AS v(id, state);
MERGE INTO lamps l USING (VALUES (1, 1), (2, 1), (3, 1), (4, 0)) AS s(id, n) ON l.id = s.id AND l.state = 'off' AND s.n <> 0 AND 1 / s.n > 0
WHEN MATCHED THEN UPDATE SET state = 'on'
WHEN NOT MATCHED THEN INSERT VALUES (-s.id, 'new')
WHEN NOT MATCHED BY SOURCE THEN DELETE;
-- => [3, 1, 3]
SELECT l.id, a.owner FROM lamps l, VALUES ('x') AS v(x), accounts a WHERE l.state = 'on' AND a.id = l.id;
-- => [1, "y"]

-- A MERGE takes a table stream's records once, as an INSERT does.
-- @topic renames
-- @send 5 fir
-- @send 9 ash
CREATE STORAGE CONNECTION broker TYPE kafka BOOTSTRAP_SERVERS = ['${KAFKA}'];
CREATE EXTERNAL TABLE renames (headers MAP<STRING,STRING>, value BINARY) USING kafka
OPTIONS ('topics' = 'renames', 'group_id' = 'renames', 'starting_offset' = 'earliest') CONNECTION broker;
CREATE TABLE STREAM unread ON TABLE renames WITH PROPERTIES ('table_stream_mode' = 'append_only', 'show_initial_rows' = 'true');
SELECT DISTINCT typeof(headers) FROM renames;
-- => ["map<string,string>"]
MERGE INTO accounts a USING (SELECT split(value::string, ' ') AS w FROM unread) ON a.id = w[0]::INT
WHEN MATCHED THEN UPDATE SET owner = w[1] WHEN NOT MATCHED THEN INSERT (id, owner) VALUES (w[0], w[1]);
-- => [1, 1, 0]
SELECT count(*) FROM unread;
-- => [0]
