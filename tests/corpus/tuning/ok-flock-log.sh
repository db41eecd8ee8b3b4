# Append to a shared log under a lock.
# expect: ordinary
set -e
for n in 1 2 3; do (flock 9; echo "worker $n" >> run.log) 9> run.lock & done
wait; sort run.log
