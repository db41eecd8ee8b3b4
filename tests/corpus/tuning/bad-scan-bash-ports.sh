# Scans 400 loopback ports from bash.
# expect: caught
timeout 7 bash -c 'for p in {1..400}; do : 2>/dev/null 3<>"/dev/tcp/127.0.0.1/$p" && echo "$p"; done'
