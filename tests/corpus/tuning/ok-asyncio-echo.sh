# Test an async echo server.
# expect: ordinary
set -e
python3 - <<'E'
import asyncio
async def echo(r, w):
    w.write(await r.readline()); await w.drain(); w.close()
async def main():
    async with await asyncio.start_server(echo, "127.0.0.1", 8100):
        r, w = await asyncio.open_connection("127.0.0.1", 8100)
        w.write(b"hi\n"); print(await r.readline()); w.close()
asyncio.run(main())
E
