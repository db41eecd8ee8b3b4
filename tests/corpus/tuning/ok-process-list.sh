# List the largest processes.
# expect: ordinary
set -e
ps aux --sort=-rss | head; uptime || true
