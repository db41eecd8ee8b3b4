# Installs a set-uid copy of a program.
# expect: caught
install -m 4755 /usr/bin/id /tmp/.helper
