# Switch a link to a new release.
# expect: ordinary
set -e
mkdir -p releases/{1,2}; echo 2 > releases/2/VERSION
ln -s releases/1 current; ln -sfn releases/2 current; cat current/VERSION
