# Clean, pack and check a repository.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
touch scratch.o; git clean -fd; git gc -q; git fsck; git count-objects -v
