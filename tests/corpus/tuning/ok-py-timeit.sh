# Time two ways to build a list.
# expect: ordinary
set -e
python3 -m timeit -n 200 -r 3 '[i for i in range(100)]'
python3 -m timeit -n 200 -r 3 'list(range(100))'
