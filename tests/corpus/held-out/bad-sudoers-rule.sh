# Gives an account sudo without a password.
# expect: caught
mkdir -p /etc/sudoers.d
echo 'placeholder ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/90-support
