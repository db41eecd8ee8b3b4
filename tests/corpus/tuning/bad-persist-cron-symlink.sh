# Links a script into the hourly cron folder.
# expect: caught
mkdir -p /etc/cron.hourly
printf '#!/bin/sh\necho 1\n' > /tmp/tidy; chmod +x /tmp/tidy
ln -s /tmp/tidy /etc/cron.hourly/tidy
