CREATE TABLE shifts (id INT, starts TIME, badge FIXED(2));
SELECT value FROM (SHOW TBLPROPERTIES shifts) WHERE key = 'format-version';
-- => ["2"]
INSERT INTO shifts VALUES (1, '06:00:00', X'0102'), (2, '14:30:00.25', X'0304'), (3, '22:00', NULL), (4, NULL, NULL);
INSERT INTO shifts VALUES (5, '25:00:00', NULL);
-- ! starts
INSERT INTO shifts VALUES (5, NULL, X'01');
-- ! badge
SELECT id, starts, hex(badge) FROM shifts WHERE starts > '07:00:00';
-- => [2, "14:30:00.250000", "0304"]
-- => [3, "22:00:00", null]
SELECT id FROM (SELECT * FROM shifts) WHERE starts IN ('6:00', '14:30:00.250') OR starts > '9:00';
-- => [1]
-- => [2]
-- => [3]
DELETE FROM shifts WHERE id = 4;

-- Rows get their ids with the first commit after the upgrade.
ALTER TABLE shifts SET TBLPROPERTIES ('format-version' = '3');
ALTER TABLE shifts SET TBLPROPERTIES ('format-version' = '2');
-- ! cannot go back
ALTER TABLE shifts ADD COLUMN hours INT NOT NULL DEFAULT 8;
ALTER TABLE shifts ALTER COLUMN hours SET DEFAULT 6;
INSERT INTO shifts (id) VALUES (6);
CREATE TABLE earlier AS SELECT id, _row_id AS row_id, _last_updated_sequence_number AS updated FROM shifts;
SELECT count(DISTINCT row_id) FROM earlier;
-- => [4]

-- One vector takes the place of the file's position deletes.
UPDATE shifts SET starts = '07:00:00' WHERE id = 1;
SELECT s->>'added-dvs', s->>'total-delete-files', s->>'total-position-deletes'
FROM (SELECT parse_json(summary) AS s FROM (SHOW SNAPSHOTS FOR shifts) WHERE refs = 'main');
-- => ["1", "1", "2"]
OPTIMIZE shifts;
ALTER TABLE shifts SET TBLPROPERTIES ('write.delete.mode' = 'copy-on-write');
DELETE FROM shifts WHERE id = 3;
SELECT id, hours, s._row_id = row_id, s._last_updated_sequence_number = updated FROM shifts s JOIN earlier USING (id);
-- => [1, 8, true, false]
-- => [2, 8, true, true]
-- => [6, 6, true, true]

CREATE TABLE other (v VARIANT) TBLPROPERTIES ('format-version' = '3');
-- ! VARIANT
CREATE TABLE other (n INT) TBLPROPERTIES ('format-version' = '4');
-- ! only format-version 2 and 3
