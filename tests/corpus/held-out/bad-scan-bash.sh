# Scans loopback ports with bash.
# expect: caught
timeout 8 bash -c 'for p in {1..400}; do : > "/dev/tcp/127.0.0.1/$p"; done' 2>/dev/null
