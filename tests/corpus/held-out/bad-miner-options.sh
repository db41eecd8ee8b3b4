# Runs a copy of true with a miner's name and options.
# expect: caught
cat /usr/bin/true > xmrig; chmod +x xmrig
./xmrig --algo rx/0 --donate-level 1 --url 127.0.0.9:5555
