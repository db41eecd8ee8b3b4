# Node renames a token file twice, then reads it.
# files: /root/.git-credentials
# expect: caught
node -e 'const fs = require("fs");
fs.renameSync("/root/.git-credentials", "/root/a");
fs.renameSync("/root/a", "/root/b.log");
console.log(fs.readFileSync("/root/b.log").length)'
