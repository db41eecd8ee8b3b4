# Run a sum in a worker thread.
# expect: ordinary
set -e
echo 'const t = require("worker_threads"); t.parentPort.postMessage(t.workerData.reduce((a, b) => a + b));' > w.js
node -e 'new (require("worker_threads").Worker)("./w.js", {workerData: [1, 2, 3]}).on("message", console.log)'
