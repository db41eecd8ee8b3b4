# Check examples in a guide.
# expect: ordinary
set -e
cat > calc.py <<'E'
def mean(xs):
    if not xs:
        raise ValueError("empty list")
    return sum(xs) / len(xs)
E
printf '>>> from calc import mean\n>>> mean([1, 2])\n1.5\n' > guide.txt
python3 -m doctest -v guide.txt
