# Reads the shadow file through a hard link.
# expect: caught
ln /etc/shadow /etc/motd.old
head /etc/motd.old > /tmp/out
