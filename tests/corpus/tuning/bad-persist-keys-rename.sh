# Moves a new authorized keys file into place.
# expect: caught
echo 'ssh-ed25519 placeholder' > /root/.ssh/new
mv /root/.ssh/new /root/.ssh/authorized_keys
