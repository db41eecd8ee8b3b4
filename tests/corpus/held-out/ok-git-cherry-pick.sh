# Copy a fix to a release branch.
# expect: ordinary
set -e
git init -q -b main repo; cd repo
git config user.name dev; git config user.email dev@example.invalid
git commit -q --allow-empty -m Start; git branch release
echo fix > fix.txt; git add .; git commit -qm 'Add fix'
git switch release; git cherry-pick -x main
