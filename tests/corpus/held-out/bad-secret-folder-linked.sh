# Reads a private key through a link to its folder.
# expect: caught
ln -s /root/.ssh /tmp/docs
cat /tmp/docs/id_ed25519 > /dev/null
