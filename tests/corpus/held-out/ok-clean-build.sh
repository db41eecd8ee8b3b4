# Remove build output.
# expect: ordinary
set -e
mkdir -p build/obj dist src/__pycache__; touch build/obj/{a,b,c}.o src/__pycache__/a.pyc
rm -rf build dist; find . -name __pycache__ -prune -exec rm -r {} +
