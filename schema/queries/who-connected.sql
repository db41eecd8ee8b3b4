-- ADDRESS: who connected or sent datagrams to that address or host name; * and ? are wildcards, as in 10.1.*
SELECT min(time_ns) AS time_ns, sandbox, container_id, pid, exe, address, port, count(*) AS times, host
FROM events
WHERE sandbox IN (SELECT id >> 32 FROM phrase WHERE value GLOB lower(?1) OR value GLOB lower(?1) || ' *')
  AND (address GLOB lower(?1) OR host GLOB lower(?1)) AND type IN ('connect', 'datagram')
GROUP BY sandbox, pid, exe, address, port, host ORDER BY 1;
