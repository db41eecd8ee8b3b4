# Read a project version.
# expect: ordinary
set -e
printf '[project]\nname = "demo"\nversion = "1.2.0"\n' > pyproject.toml
python3 -c 'import tomllib; print(tomllib.load(open("pyproject.toml", "rb"))["project"])'
