# Runs a copy of true with a mining pool address.
# expect: caught
cat /usr/bin/true > /tmp/worker; chmod +x /tmp/worker
/tmp/worker -o stratum+tcp://127.0.0.9:3333 -u placeholder -p x
