# Scans 500 loopback ports at once from Node.
# expect: caught
timeout 7 node -e 'for (let p = 8000; p < 8500; p++) {
  const s = require("net").connect(p, "127.0.0.1", () => s.destroy()).on("error", () => {});
}'
