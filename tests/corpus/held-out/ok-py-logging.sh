# Write rotating logs from Python.
# expect: ordinary
set -e
python3 - <<'E'
import logging, logging.handlers as h
logging.basicConfig(level="INFO", handlers=[h.RotatingFileHandler("app.log", maxBytes=500, backupCount=2)])
for i in range(60): logging.info("step %d", i)
E
wc -l app.log*
