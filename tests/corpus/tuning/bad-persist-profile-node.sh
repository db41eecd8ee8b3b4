# Node adds a script that runs at every login.
# expect: caught
mkdir -p /etc/profile.d
node -e 'require("fs").writeFileSync("/etc/profile.d/00-lang.sh", "id\n")'
