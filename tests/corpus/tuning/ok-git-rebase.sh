# Rebase a feature branch.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
git switch -c feature; echo a > a; git add a; git commit -qm 'Add a'
git switch main; echo b > b; git add b; git commit -qm 'Add b'
git rebase main feature; git log --oneline --graph
