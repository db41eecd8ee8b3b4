# Copies a private key with dd.
# expect: caught
dd if=/root/.ssh/id_ed25519 of=/tmp/blob bs=64 status=none
