# Read CPU and memory sizes.
# expect: ordinary
set -e
grep -m1 'model name' /proc/cpuinfo || true; head -3 /proc/meminfo; ulimit -a
