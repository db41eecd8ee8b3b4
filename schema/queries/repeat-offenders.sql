-- : containers and pods that were killed, started again by their engine, and killed again
SELECT * FROM offenders WHERE kills > 1 ORDER BY last_ns DESC;
