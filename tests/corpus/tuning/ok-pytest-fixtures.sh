# Test settings with temporary files.
# expect: ordinary
set -e
cat > test_conf.py <<'E'
import json, os
def test_load(tmp_path, monkeypatch):
    p = tmp_path / "app.json"
    p.write_text('{"debug": true}')
    monkeypatch.setenv("APP_CONFIG", str(p))
    assert json.load(open(os.environ["APP_CONFIG"]))["debug"]
E
python3 -m pytest -v
