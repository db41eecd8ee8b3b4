-- PATH: who read this file, by any name; * and ? are wildcards
WITH named AS MATERIALIZED (
    SELECT id >> 32 AS sandbox, min(id) & 4294967295 AS lowest, max(id) & 4294967295 AS highest
    FROM phrase WHERE path_fits(value, ?1) GROUP BY 1
)
SELECT min(k.start_ns + e.offset_ns) AS time_ns, n.sandbox, s.id, p.pid, g.path AS exe, f.value AS path,
       count(*) AS times
FROM named n
CROSS JOIN sandbox s ON s.key = n.sandbox
CROSS JOIN chunk k ON k.sandbox = n.sandbox AND k.last_phrase >= n.lowest AND k.first_phrase <= n.highest
CROSS JOIN event e NOT INDEXED
    ON e.id BETWEEN k.first + first_read(k.reads, n.lowest, n.highest)
                AND min(k.first + last_read(k.reads, n.lowest, n.highest), k.last)
    AND e.path <= n.highest AND e.path >= n.lowest AND e.traits & 4096
CROSS JOIN phrase f ON f.id = (n.sandbox << 32) + e.path AND path_fits(f.value, ?1)
LEFT JOIN process p ON p.id = (n.sandbox << 32) + e.process
LEFT JOIN program g ON g.id = (n.sandbox << 32) + p.program
GROUP BY n.sandbox, p.pid, exe, f.value ORDER BY 1;
