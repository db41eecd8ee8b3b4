# Scans many loopback ports at once with node.
# expect: caught
timeout 8 node -e '
for (let p = 7000; p < 7300; p++) {
  const s = require("net").connect(p, "127.0.0.1", () => s.destroy());
  s.on("error", () => {});
}'
