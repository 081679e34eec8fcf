CREATE VCLUSTER IF NOT EXISTS Night VCLUSTER_SIZE = 3 VCLUSTER_TYPE = ANALYTICS AUTO_RESUME = true COMMENT 'slow lane';
ALTER VCLUSTER night SET VCLUSTER_SIZE = 2;
ALTER VCLUSTER night SUSPEND;
SELECT name, vcluster_type, state, current_vcluster_size, running_jobs, queued_jobs FROM (SHOW VCLUSTERS LIKE 'n%');
-- => ["night", "ANALYTICS", "SUSPENDED", 2, 0, 0]
ALTER VCLUSTER night RESUME;
DESC VCLUSTER night;
-- ~ slow lane
-- ~ RUNNING
CREATE VCLUSTER huge VCLUSTER_SIZE = 100000;
-- ! from 1 to 256
DROP VCLUSTER default;
-- ! cannot be dropped
USE VCLUSTER night;
SET query_tag = 'audit';
SELECT explode(array(1, 2));
SELECT 1 / 0;
-- ! division by zero
SET query_tag = '';
-- @restart
SELECT status, vcluster_name, job_text FROM (SHOW JOBS IN VCLUSTER night WHERE query_tag = 'audit' AND job_text LIKE 'SELECT%');
-- => ["SUCCEED", "night", "SELECT explode(array(1, 2));"]
-- => ["FAILED", "night", "SELECT 1 / 0;"]
SELECT rows_produced, left(error_message, 8), end_time >= start_time, pt_date = string(date(start_time))
FROM information_schema.job_history WHERE query_tag = 'audit' AND job_text LIKE 'SELECT%';
-- => [2, null, true, true]
-- => [0, "division", true, true]
DESC JOB 'none';
-- ! SHOW JOBS
DROP VCLUSTER night;
SELECT name FROM (SHOW VCLUSTERS);
-- => ["DEFAULT"]
