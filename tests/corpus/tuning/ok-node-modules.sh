# Check and run ES modules.
# expect: ordinary
set -e
echo 'export const slug = s => s.toLowerCase().replaceAll(" ", "-");' > slug.mjs
echo 'import {slug} from "./slug.mjs"; console.log(slug("First Post"));' > main.mjs
node --check main.mjs; node main.mjs
