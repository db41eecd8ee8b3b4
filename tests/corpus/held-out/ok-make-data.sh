# Rebuild a report with make.
# expect: ordinary
set -e
printf 'report.txt: sorted.txt\n\tuniq -c $< > $@\nsorted.txt: raw.txt\n\tsort $< > $@\n' > Makefile
printf 'b\na\nb\n' > raw.txt
make -n; make; cat report.txt
