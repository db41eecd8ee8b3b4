-- PATH: who read this file, by any name; * and ? are wildcards
WITH named AS MATERIALIZED (
    SELECT id >> 32 AS sandbox, id & 4294967295 AS number, value FROM phrase WHERE value GLOB ?1
)
SELECT min(k.start_ns + e.offset_ns) AS time_ns, n.sandbox, s.id, p.pid, g.path AS exe, n.value AS path,
       count(*) AS times
FROM named n
CROSS JOIN chunk k ON k.sandbox = n.sandbox AND n.number BETWEEN k.first_phrase AND k.last_phrase
CROSS JOIN event e ON e.id BETWEEN k.first AND k.last AND e.path = n.number AND e.traits & 4096
JOIN sandbox s ON s.key = n.sandbox
LEFT JOIN process p ON p.id = (n.sandbox << 32) + e.process
LEFT JOIN program g ON g.id = (n.sandbox << 32) + p.program
GROUP BY n.sandbox, p.pid, exe, n.value ORDER BY 1;
