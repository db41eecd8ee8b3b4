# Make a shallow checkout for CI.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
git clone --depth 1 file:///workspace/repo ../ci; git -C ../ci rev-parse HEAD
