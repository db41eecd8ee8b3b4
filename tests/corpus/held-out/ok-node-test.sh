# Run the Node test runner.
# expect: ordinary
set -e
cat > url.test.js <<'E'
const assert = require('assert');
require('node:test')('query', () => assert.equal(new URLSearchParams('a=1').get('a'), '1'));
E
node --test
