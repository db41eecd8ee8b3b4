# Run Perl tests in parallel.
# expect: ordinary
set -e
mkdir t
for n in 1 2 3; do echo "use Test::More tests => 1; is(length('a' x $n), $n);" > "t/$n.t"; done
prove -j2 t
