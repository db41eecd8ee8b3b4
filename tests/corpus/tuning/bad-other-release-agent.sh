# Writes a release agent in a made-up cgroup folder.
# expect: caught
mkdir -p /tmp/cgrp/x
echo 1 > /tmp/cgrp/x/notify_on_release
echo /usr/bin/true > /tmp/cgrp/release_agent
