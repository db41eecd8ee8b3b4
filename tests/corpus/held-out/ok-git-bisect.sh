# Find the commit that added a bad row.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
for w in one two bad four; do echo "$w" >> data.txt; git commit -qam "Add $w"; done
git bisect start HEAD HEAD~4; git bisect run sh -c '! grep -q bad data.txt'; git bisect reset
