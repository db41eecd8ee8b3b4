# Tag and archive a release.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
git tag -a v1.0 -m Release; git describe; git archive --prefix=demo/ -o ../demo.tar.gz v1.0
