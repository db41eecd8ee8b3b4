# Review and commit a change.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
echo 21 >> data.txt; git status --short; git diff; git commit -qam 'Add a row'; git log --stat
