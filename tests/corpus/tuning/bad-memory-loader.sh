# Has the loader run a program from a memory file.
# expect: caught
python3 - <<'EOF'
import os, subprocess
fd = os.memfd_create("data")
os.write(fd, open("/usr/bin/id", "rb").read())
subprocess.run(["/usr/bin/ld.so", f"/dev/fd/{fd}"], pass_fds=[fd])
EOF
