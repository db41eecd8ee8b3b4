-- PATH: who ran this program or script, by its path or its name; * and ? are wildcards
WITH maybe AS MATERIALIZED (
    SELECT id FROM program WHERE path_fits(path, ?1) OR path_fits(name, ?1) OR script_of(name, args, '/') IS NOT NULL
)
SELECT min(p.started_ns) AS started_ns, s.key AS sandbox, s.id, p.pid, g.path AS exe,
       g.name || iif(g.args <> '', ' ' || g.args, '') AS cmdline
FROM sandbox s
CROSS JOIN process p NOT INDEXED ON p.id BETWEEN s.key << 32 AND (s.key << 32) + 4294967295
CROSS JOIN program g ON g.id = (s.key << 32) + p.program
WHERE s.key IN (SELECT id >> 32 FROM maybe) AND (s.key << 32) + p.program IN maybe
  AND (path_fits(g.path, ?1) OR path_fits(g.name, ?1) OR path_fits(script_of(g.name, g.args, p.cwd), ?1))
GROUP BY g.id ORDER BY 1;
