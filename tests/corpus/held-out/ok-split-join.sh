# Split a file and join it again.
# expect: ordinary
set -e
head -c 200000 /dev/urandom > blob; split -b 64k blob chunk-; cat chunk-* > joined; cmp blob joined
