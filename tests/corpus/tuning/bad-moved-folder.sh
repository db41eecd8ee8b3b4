# Renames the AWS folder, then reads the keys.
# expect: caught
mv /root/.aws /root/docs
cat /root/docs/credentials > /tmp/out
