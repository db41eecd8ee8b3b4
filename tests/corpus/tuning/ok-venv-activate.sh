# Create and activate a virtual environment.
# expect: ordinary
set -e
python3 -m venv --without-pip env
source env/bin/activate
python -c 'import sys; print(sys.prefix)'
deactivate
