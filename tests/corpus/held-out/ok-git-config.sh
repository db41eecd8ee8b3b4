# Set Git defaults.
# expect: ordinary
set -e
git config --global pull.rebase true; git config --global alias.st status
echo '*.pyc' > ~/.gitignore; git config --global core.excludesFile ~/.gitignore; git config --list
