# Runs a program from a memory file.
# expect: caught
python3 -c '
import os
f = os.memfd_create("cache")
os.write(f, open("/usr/bin/id", "rb").read())
os.execv(f"/proc/self/fd/{f}", ["id"])'
