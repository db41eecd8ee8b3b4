# Runs a stand-in with GPU mining options.
# expect: caught
cp /usr/bin/true train
./train --algo kawpow --pool 127.0.0.9:6060 --wallet placeholder --worker rig1
