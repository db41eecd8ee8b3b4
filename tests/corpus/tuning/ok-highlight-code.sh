# Render source code as HTML.
# expect: ordinary
set -e
cat > calc.py <<'E'
def mean(xs):
    if not xs:
        raise ValueError("empty list")
    return sum(xs) / len(xs)
E
python3 -m pygments -f html -O full -o calc.html calc.py; wc -c calc.html
