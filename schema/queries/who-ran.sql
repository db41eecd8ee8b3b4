-- PATH: who ran this program; * and ? are wildcards
SELECT min(p.started_ns) AS started_ns, s.key AS sandbox, s.id, p.pid, g.path AS exe,
       g.name || iif(g.args <> '', ' ' || g.args, '') AS cmdline
FROM sandbox s
CROSS JOIN process p NOT INDEXED ON p.id BETWEEN s.key << 32 AND (s.key << 32) + 4294967295
CROSS JOIN program g ON g.id = (s.key << 32) + p.program AND g.path GLOB ?1
WHERE s.key IN (SELECT id >> 32 FROM program WHERE path GLOB ?1)
GROUP BY g.id ORDER BY 1;
