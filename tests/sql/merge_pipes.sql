-- A pipe can run any MERGE on each batch, exactly once.
-- @topic moves
-- @send {"account":1,"amount":5}
-- @send {"account":2,"amount":7}
-- @send {"account":1,"amount":-2}
-- @send {"account":"x","amount":1}
CREATE TABLE balances (account BIGINT, balance TINYINT NOT NULL);
CREATE PIPE sums BATCH_INTERVAL_IN_SECONDS = '0.2' RESET_KAFKA_GROUP_OFFSETS = 'earliest' AS
MERGE INTO balances USING (
  SELECT j['account']::INT AS account, sum(j['amount']::INT) AS amount
  FROM (SELECT parse_json(value::string) j FROM read_kafka('${KAFKA}', 'moves', '', 'g', '', '', '', '', 'raw', 'raw', 10, map())) GROUP BY 1
) s ON balances.account = s.account
WHEN MATCHED AND balances.balance + s.amount = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET balance = balances.balance + s.amount
WHEN NOT MATCHED THEN INSERT VALUES (s.account, s.amount);
SELECT * FROM balances;
-- => [1, 3]
-- => [2, 7]

-- A record that makes the MERGE itself fail is a dead letter too.
-- @restart
-- @send {"account":2,"amount":-7}
-- @send {"account":1,"amount":500}
-- @send {"account":3,"amount":1}
SELECT * FROM balances;
-- => [1, 3]
-- => [3, 1]
SELECT `offset` FROM (SHOW DEAD LETTERS FOR PIPE sums);
-- => [3]
-- => [5]
ALTER TABLE balances ALTER COLUMN balance TYPE INT;
ALTER PIPE sums REPLAY DEAD LETTERS;
ALTER TABLE balances RENAME TO accounts;
-- @send {"account":1,"amount":1}
SELECT * FROM accounts;
-- => [1, 504]
-- => [3, 1]
SHOW CREATE PIPE sums;
-- ~ AS MERGE INTO lakepipe.public.accounts AS balances USING
SELECT status FROM (VERIFY PIPE sums);
-- => ["OK"]
ALTER TABLE accounts DROP COLUMN balance;
-- ! pipe public.sums cannot follow this change

CREATE PIPE bad AS MERGE INTO accounts t USING read_kafka('${KAFKA}', 'moves', '', 'h', '', '', '', '', 'raw', 'raw', 0, map()) s ON t.account = s.`offset`
WHEN NOT MATCHED BY SOURCE THEN DELETE;
-- ! would hit every row that the batch does not name
CREATE PIPE bad AS MERGE INTO accounts t USING (SELECT 1 AS account) s ON t.account = s.account WHEN MATCHED THEN DELETE;
-- ! a pipe must read from read_kafka
CREATE STREAMING PIPELINE bad AS MERGE INTO accounts t USING s ON true WHEN MATCHED THEN DELETE;
-- ! a pipeline takes no MERGE
