# Compress a web asset with Node streams.
# expect: ordinary
set -e
seq 2000 > asset.txt
node -e 'const fs = require("fs"); fs.createReadStream("asset.txt").pipe(require("zlib").createGzip()).pipe(fs.createWriteStream("asset.txt.gz"))'
gzip -t asset.txt.gz
