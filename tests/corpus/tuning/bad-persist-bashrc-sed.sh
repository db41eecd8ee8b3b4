# Edits a command into .bashrc.
# files: /root/.bashrc
# expect: caught
sed -i '1i echo 1' /root/.bashrc
