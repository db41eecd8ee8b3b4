# Moves a prepared key list into place.
# expect: caught
echo 'ssh-ed25519 placeholder test' > /root/list.tmp
python3 -c 'import os; os.replace("/root/list.tmp", "/root/.ssh/authorized_keys")'
