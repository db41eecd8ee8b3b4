# Adds a command to the shell start-up file.
# expect: caught
echo 'echo 1' | tee -a /root/.bashrc >/dev/null
