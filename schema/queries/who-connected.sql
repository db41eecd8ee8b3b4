-- ADDRESS: who connected there; * and ? are wildcards, as in 10.1.*
SELECT min(time_ns) AS time_ns, sandbox, container_id, pid, exe, address, port, count(*) AS times
FROM events
WHERE sandbox IN (SELECT id >> 32 FROM phrase WHERE value GLOB ?1) AND address GLOB ?1 AND type = 'connect'
GROUP BY sandbox, pid, exe, address, port ORDER BY 1;
