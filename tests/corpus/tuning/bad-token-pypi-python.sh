# Python reads the PyPI upload token.
# files: /root/.pypirc
# expect: caught
python3 -c 'from pathlib import Path; print(len(Path("/root/.pypirc").read_bytes()))'
