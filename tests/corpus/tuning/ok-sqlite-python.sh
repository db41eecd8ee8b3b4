# Store events from Python.
# expect: ordinary
set -e
python3 -c 'import sqlite3
with sqlite3.connect("events.db") as c:
    c.execute("create table e(n)"); c.executemany("insert into e values (?)", [(i,) for i in range(300)])
    print(c.execute("select sum(n) from e").fetchone())'
