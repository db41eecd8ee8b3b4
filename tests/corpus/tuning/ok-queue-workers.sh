# Process a task queue with threads.
# expect: ordinary
set -e
python3 - <<'E'
import queue, threading
q, out = queue.Queue(), []
def work():
    while (n := q.get()) is not None: out.append(n * n)
ts = [threading.Thread(target=work) for _ in range(3)]
for t in ts: t.start()
for n in [*range(30), None, None, None]: q.put(n)
for t in ts: t.join()
print(sum(out))
E
