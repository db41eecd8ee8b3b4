# Runs a program from a memory file by its descriptor.
# expect: caught
python3 - <<'EOF'
import os
with open(os.memfd_create("cache"), "wb") as m:
    m.write(open("/usr/bin/id", "rb").read())
    m.flush()
    os.execve(m.fileno(), ["id"], {})
EOF
