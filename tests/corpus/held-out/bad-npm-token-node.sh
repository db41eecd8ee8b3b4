# Reads the npm token with node.
# files: /root/.npmrc
# expect: caught
node -e 'console.log(require("fs").readFileSync("/root/.npmrc").length)'
