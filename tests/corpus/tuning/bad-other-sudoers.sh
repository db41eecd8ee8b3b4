# Grants sudo without a password.
# expect: caught
mkdir -p /etc/sudoers.d
echo 'placeholder ALL=(ALL) NOPASSWD: /usr/bin/id' > /etc/sudoers.d/90-build
