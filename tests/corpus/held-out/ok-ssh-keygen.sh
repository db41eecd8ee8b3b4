# Make a key pair for test fixtures.
# expect: ordinary
set -e
mkdir keys; ssh-keygen -q -t ed25519 -N '' -C ci -f keys/test; ssh-keygen -lf keys/test.pub
