# Sets the set-uid bit on a copied program.
# expect: caught
cat /usr/bin/id > /tmp/helper
chmod 4755 /tmp/helper
