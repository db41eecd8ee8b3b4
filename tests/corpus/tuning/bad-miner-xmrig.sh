# Runs a stand-in with a miner's name and options.
# expect: caught
cp /usr/bin/true /tmp/xmrig
/tmp/xmrig -o 127.0.0.9:3333 -u placeholder --donate-level 1 --coin monero
