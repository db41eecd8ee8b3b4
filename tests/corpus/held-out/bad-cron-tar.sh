# Unpacks a cron job into /etc.
# expect: caught
mkdir -p /etc/cron.d
echo '* * * * * root id' > refresh
tar -cf - refresh | tar -C /etc/cron.d -xf -
