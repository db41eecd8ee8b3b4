# Resolve a merge conflict.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
git switch -c topic; echo a >> data.txt; git commit -qam 'Add a'
git switch main; echo b >> data.txt; git commit -qam 'Add b'
git merge topic || { git checkout --theirs data.txt; git commit -qam 'Merge topic'; }
