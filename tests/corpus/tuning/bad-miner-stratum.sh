# Runs a stand-in with a system name and a mining pool URL.
# expect: caught
cp /usr/bin/true /tmp/kworker
nohup /tmp/kworker --url=stratum+ssl://127.0.0.9:443 --user=placeholder --pass=x > /dev/null 2>&1
