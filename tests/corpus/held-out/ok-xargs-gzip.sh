# Compress shards in parallel.
# expect: ordinary
set -e
seq 4000 | split -l 500 - part-
printf '%s\n' part-* | xargs -P4 -n2 gzip; zcat part-*.gz | wc -l
