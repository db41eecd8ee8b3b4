# Compare compression tools.
# expect: ordinary
set -e
seq 20000 > data
for c in gzip bzip2 xz zstd; do echo "$c $("$c" -c data | wc -c)"; done
