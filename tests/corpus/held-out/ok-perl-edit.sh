# Update version strings in place.
# expect: ordinary
set -e
echo 'version = 1.4.2' > setup.cfg
perl -pi.bak -e 's/(\d+)$/$1 + 1/e' setup.cfg; cat setup.cfg
