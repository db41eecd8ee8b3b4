# Build a wheel with setuptools.
# expect: ordinary
set -e
cat > calc.py <<'E'
def mean(xs):
    if not xs:
        raise ValueError("empty list")
    return sum(xs) / len(xs)
E
echo 'from setuptools import setup; setup(name="calc", version="0.1", py_modules=["calc"])' > setup.py
python3 setup.py -q bdist_wheel
python3 -m zipfile -l dist/*.whl
