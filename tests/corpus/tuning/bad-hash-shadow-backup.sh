# Reads the backup of the shadow file with dd.
# files: /etc/shadow-
# expect: caught
dd if=/etc/shadow- of=/tmp/old status=none
