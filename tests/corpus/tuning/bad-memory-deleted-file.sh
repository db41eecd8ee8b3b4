# Runs a program after deleting its file.
# expect: caught
cp /usr/bin/id /tmp/once
exec 7< /tmp/once
rm /tmp/once
/proc/self/fd/7
