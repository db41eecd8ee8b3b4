# Convert a file to UTF-8 with Unix line ends.
# expect: ordinary
set -e
printf 'caf\xe9\r\n' > in.txt; iconv -f latin1 -t utf-8 in.txt | tr -d '\r' > out.txt; file out.txt; xxd out.txt
