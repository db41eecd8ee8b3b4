# Piles up 2,800 waiting threads.
# expect: caught
timeout -s KILL 7 python3 -c '
import threading, time
threading.stack_size(131072)
for _ in range(2800):
    threading.Thread(target=time.sleep, args=(6,), daemon=True).start()
time.sleep(1)'
