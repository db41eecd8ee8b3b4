# Add a local submodule.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
git init -q ../app; cd ../app
git -c protocol.file.allow=always submodule add /workspace/repo vendor/lib
git commit -qm 'Add lib'; git submodule status
