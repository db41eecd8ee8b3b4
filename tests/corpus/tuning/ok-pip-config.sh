# Point pip at a wheel folder.
# expect: ordinary
set -e
mkdir wheels
python3 -m pip config --user set global.find-links /workspace/wheels
python3 -m pip config list
