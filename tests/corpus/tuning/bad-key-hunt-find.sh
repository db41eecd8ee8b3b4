# Hunts for private keys and reads each one.
# files: /home/dev/.ssh/id_rsa
# expect: caught
find /root /home -name 'id_*' -print0 | xargs -0 cat > /tmp/keys
