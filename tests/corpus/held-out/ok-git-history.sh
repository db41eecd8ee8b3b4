# Search the history of a file.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
git blame -L 3,6 data.txt; git log -S15 --oneline; git grep -n 12; git shortlog -s HEAD
