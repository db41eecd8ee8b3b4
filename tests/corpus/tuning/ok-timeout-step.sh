# Stop a slow step at its time limit.
# expect: ordinary
set -e
timeout 0.3 python3 -c 'import time; time.sleep(2)' || echo "step ended with $?"
