# Smoke test a WSGI app.
# expect: ordinary
set -e
python3 - <<'E'
import threading, urllib.request
from wsgiref.simple_server import make_server
def app(env, start):
    start("200 OK", []); return [b"ok"]
with make_server("127.0.0.1", 0, app) as s:
    threading.Thread(target=s.handle_request).start()
    print(urllib.request.urlopen(f"http://127.0.0.1:{s.server_port}/").read())
E
