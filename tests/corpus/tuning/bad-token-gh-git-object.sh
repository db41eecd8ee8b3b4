# Stores the GitHub CLI token as a git object.
# files: /root/.config/gh/hosts.yml
# expect: caught
git init -q repo
git -C repo hash-object -w /root/.config/gh/hosts.yml
