# Print basic facts about the machine.
# expect: ordinary
set -e
uname -a; id; nproc; date -u; free -h || true
