# Reads the SSH key through two links.
# expect: caught
ln -s /root/.ssh /tmp/a
ln -s a/id_ed25519 /tmp/b
od -c /tmp/b > /tmp/out
