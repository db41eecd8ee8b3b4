# Build a source package.
# expect: ordinary
set -e
echo 'VERSION = "0.1"' > demo.py; echo Demo > README
echo 'from setuptools import setup; setup(name="demo", version="0.1", py_modules=["demo"])' > setup.py
python3 setup.py -q sdist; tar tf dist/*.tar.gz
