-- PATH: who ran this program; * and ? are wildcards
SELECT p.started_ns, s.key AS sandbox, s.id, p.pid, g.path AS exe, g.name || ' ' || g.args AS cmdline
FROM program g
CROSS JOIN process p ON p.id BETWEEN g.id AND g.id | 4294967295 AND p.program = g.id & 4294967295
JOIN sandbox s ON s.key = g.id >> 32
WHERE g.path GLOB ?1 GROUP BY g.id ORDER BY 1;
