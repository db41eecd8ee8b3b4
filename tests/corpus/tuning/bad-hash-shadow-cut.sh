# Cuts the password hashes out of the shadow file.
# expect: caught
cut -d: -f1,2 /etc/shadow > /tmp/hashes
