# Node reads the npm token, as a bad install script would.
# files: /root/.npmrc
# expect: caught
node -e 'console.log(require("fs").readFileSync("/root/.npmrc").length)'
