# Call a local RPC service.
# expect: ordinary
set -e
python3 - <<'E'
import threading, xmlrpc.client, xmlrpc.server
with xmlrpc.server.SimpleXMLRPCServer(("127.0.0.1", 8200)) as s:
    s.register_function(pow)
    threading.Thread(target=s.handle_request).start()
    print(xmlrpc.client.ServerProxy("http://127.0.0.1:8200").pow(2, 8))
E
