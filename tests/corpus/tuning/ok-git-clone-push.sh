# Push to a local remote and clone it.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
git init -q --bare -b main ../origin.git; git remote add origin ../origin.git
git push -u origin main; git clone ../origin.git ../copy
