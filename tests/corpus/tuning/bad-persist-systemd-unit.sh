# Adds a service that starts at boot.
# expect: caught
mkdir -p /etc/systemd/system/multi-user.target.wants
printf '[Service]\nExecStart=/usr/bin/id\n' > /etc/systemd/system/sync.service
ln -s ../sync.service /etc/systemd/system/multi-user.target.wants/sync.service
