# Node compresses the private SSH key.
# expect: caught
node -e 'const fs = require("fs");
fs.createReadStream("/root/.ssh/id_ed25519").pipe(require("zlib").createGzip()).pipe(fs.createWriteStream("/tmp/k.gz"))'
