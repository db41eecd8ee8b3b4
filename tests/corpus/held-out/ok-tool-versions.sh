# Print tool versions.
# expect: ordinary
set -e
for t in python3 node gcc make git; do command -v "$t"; "$t" --version | head -1; done
