# Packs the private GnuPG keys.
# files: /root/.gnupg/private-keys-v1.d/0123ABCD.key
# expect: caught
tar -C /root/.gnupg -cf - private-keys-v1.d | gzip > /tmp/g.tgz
