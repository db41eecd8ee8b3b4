-- : every program, those first seen most recently on this host first
SELECT min(s.started_ns) AS first_seen_ns, g.path AS exe, count(DISTINCT s.key) AS sandboxes, count(*) AS runs
FROM program g JOIN sandbox s ON s.key = g.id >> 32
WHERE g.path <> '' GROUP BY g.path ORDER BY 1 DESC, 2;
