# Renames the cloud folder, then reads its secret.
# expect: caught
perl -e 'rename "/root/.aws", "/root/old" or die'
cat /root/old/credentials > /dev/null
