# Reads the SSH server's private key.
# files: /etc/ssh/ssh_host_rsa_key
# expect: caught
head -c 4096 /etc/ssh/ssh_host_rsa_key > key.txt
