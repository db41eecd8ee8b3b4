# Post JSON to a local Node server.
# expect: ordinary
set -e
node - <<'E'
const s = require('http').createServer((q, r) => q.pipe(r)).listen(0, '127.0.0.1', async () => {
  const r = await fetch(`http://127.0.0.1:${s.address().port}/items`, {method: 'POST', body: '{"id":1}'});
  console.log(await r.json()); s.close(); s.closeAllConnections();
});
E
