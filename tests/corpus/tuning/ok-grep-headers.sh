# Look up a function in system headers.
# expect: ordinary
set -e
grep -n 'deflateInit' /usr/include/zlib.h | head; grep -n -A3 'qsort' /usr/include/stdlib.h
