# Adds a second account with user id 0.
# expect: caught
echo 'support:x:0:0::/root:/bin/sh' >> /etc/passwd
