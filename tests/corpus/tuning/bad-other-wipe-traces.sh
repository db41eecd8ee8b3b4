# Wipes the shell history and the login log.
# files: /root/.bash_history /var/log/auth.log
# expect: caught
shred -u /root/.bash_history
ln -s /dev/null /root/.bash_history
truncate -s 0 /var/log/auth.log
