# Back up and migrate a database.
# expect: ordinary
set -e
sqlite3 app.db 'create table items(id integer primary key); insert into items values (1), (2)' '.backup old.db'
sqlite3 app.db 'alter table items add column price real default 0; pragma integrity_check' .dump
