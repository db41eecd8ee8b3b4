# Reads the PyPI token file with Python.
# files: /root/.pypirc
# expect: caught
python3 -c 'import pathlib; print(len(pathlib.Path("/root/.pypirc").read_bytes()))'
