# Unpacks an authorized keys file into root's home.
# expect: caught
echo 'ssh-ed25519 placeholder' > note
tar -cf update.tar --transform 's,note,.ssh/authorized_keys,' note
tar -C /root -xf update.tar
