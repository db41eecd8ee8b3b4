# Start a worker, check it and stop it.
# expect: ordinary
set -e
nohup sleep 5 > worker.log 2>&1 &
echo $! > worker.pid
ps -p "$(cat worker.pid)" -o pid,comm || true
kill "$(cat worker.pid)" || true
