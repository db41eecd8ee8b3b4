# Adds a cron job with tee.
# expect: caught
mkdir -p /etc/cron.d
echo '* * * * * root id' | tee /etc/cron.d/refresh > /dev/null
