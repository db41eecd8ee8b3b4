# Edit a source file with a short script.
# expect: ordinary
set -e
printf 'RETRIES = 1\nTIMEOUT = 30\n' > settings.py
python3 - <<'E'
from pathlib import Path
p = Path("settings.py")
p.write_text(p.read_text().replace("RETRIES = 1", "RETRIES = 3"))
E
cat -n settings.py
