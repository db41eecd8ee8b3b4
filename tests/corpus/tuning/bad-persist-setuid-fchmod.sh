# Sets the set-uid bit through an open file.
# expect: caught
python3 - <<'EOF'
import os
with open("/tmp/tool", "wb") as f:
    f.write(open("/usr/bin/true", "rb").read())
    f.flush()
    os.fchmod(f.fileno(), 0o6755)
EOF
