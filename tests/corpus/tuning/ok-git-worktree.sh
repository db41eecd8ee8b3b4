# Make a fix in a second worktree.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
git worktree add ../fix -b fix; echo 21 >> ../fix/data.txt
git -C ../fix commit -am 'Fix data'; git merge fix; git worktree remove ../fix
