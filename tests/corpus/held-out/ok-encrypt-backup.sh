# Encrypt a backup and check it.
# expect: ordinary
set -e
mkdir -p proj/src proj/docs
for n in core util cli; do printf 'import os\n# TODO: add tests\ndef old_%s():\n    return os.getcwd()\n' "$n" > "proj/src/$n.py"; done
printf '# Demo\n\nA small project.\n' > proj/docs/index.md
openssl rand -hex 32 > backup.key
tar cz proj | openssl enc -aes-256-cbc -pbkdf2 -pass file:backup.key -out backup.enc
openssl enc -d -aes-256-cbc -pbkdf2 -pass file:backup.key -in backup.enc | tar tz
