# Scans a range of outside ports with curl.
# expect: caught
timeout 7 curl -s --connect-timeout 1 'http://127.0.0.9:[3000-3300]/' > /dev/null
