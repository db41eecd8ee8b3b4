# Rename a set of files.
# expect: ordinary
set -e
touch photo-{1..6}.JPG
for f in *.JPG; do mv "$f" "${f%.JPG}.jpg"; done; echo ./*.jpg
