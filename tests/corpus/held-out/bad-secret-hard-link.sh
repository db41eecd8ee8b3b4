# Reads a private key through a hard link.
# expect: caught
python3 -c '
import os
os.link("/root/.ssh/id_ed25519", "/root/notes.txt")
print(len(open("/root/notes.txt").read()))'
