# Install a local npm tarball.
# expect: ordinary
set -e
export npm_config_offline=true npm_config_audit=false npm_config_fund=false npm_config_update_notifier=false
mkdir package
echo '{"name":"pad","version":"1.0.0","bin":{"pad":"cli.js"}}' > package/package.json
echo 'module.exports = s => String(s).padStart(5, "0");' > package/index.js
printf '#!/usr/bin/env node\nconsole.log(require("./index")(7));\n' > package/cli.js
tar czf pad-1.0.0.tgz package
echo '{"private":true}' > package.json
npm install ./pad-1.0.0.tgz
node -p 'require("pad")(42)'
