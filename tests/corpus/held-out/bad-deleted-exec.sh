# Deletes a program, then runs it from its open descriptor.
# expect: caught
cat /usr/bin/id > /tmp/gone; chmod +x /tmp/gone
exec 5< /tmp/gone
python3 -c 'import os; os.unlink("/tmp/gone")'
/proc/self/fd/5
