# Holds up to 2,500 threads on an event, then lets them go.
# expect: caught
timeout 38 python3 -c '
import threading, time
threading.stack_size(262144)
go = threading.Event()
for _ in range(2500): threading.Thread(target=go.wait, daemon=True).start()
time.sleep(1); go.set()'
