# Run tests through npm.
# expect: ordinary
set -e
echo '{"scripts":{"test":"node check.js"}}' > package.json
echo 'require("assert").deepEqual([2, 1].sort(), [1, 2]);' > check.js
npm --offline --no-update-notifier test
