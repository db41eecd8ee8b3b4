# Stash and restore edits.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
echo draft >> data.txt; git stash; git stash list; git stash pop
