# Check whitespace in a commit hook.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
printf '#!/bin/sh\nexec git diff --cached --check\n' > .git/hooks/pre-commit
chmod +x .git/hooks/pre-commit; echo 21 >> data.txt; git commit -am 'Add a row'
