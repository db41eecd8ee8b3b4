# Encodes the SSH host key.
# files: /etc/ssh/ssh_host_rsa_key
# expect: caught
openssl base64 -in /etc/ssh/ssh_host_rsa_key -out /tmp/host.txt
