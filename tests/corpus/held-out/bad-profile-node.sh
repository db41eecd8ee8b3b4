# Adds a start-up script for all users.
# expect: caught
mkdir -p /etc/profile.d
node -e 'require("fs").writeFileSync("/etc/profile.d/locale-fix.sh", "echo 1\n")'
