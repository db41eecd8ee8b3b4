-- ADDRESS: who connected or sent datagrams to that address, network or host name, perhaps with :PORT; * and ? are wildcards
SELECT min(time_ns) AS time_ns, sandbox, container_id, pid, exe, address, port, count(*) AS times, host
FROM events
WHERE sandbox IN (SELECT id >> 32 FROM phrase WHERE value NOT GLOB '/*' AND peer_fits(value, value, NULL, ?1))
  AND type IN ('connect', 'datagram') AND address IS NOT NULL
  AND peer_fits(address, (SELECT value FROM event e JOIN phrase f ON f.id = (sandbox << 32) + e.path WHERE e.id = events.event), port, ?1)
GROUP BY sandbox, pid, exe, address, port, host ORDER BY 1;
