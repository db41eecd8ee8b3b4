# Check out, test and pack a project.
# expect: ordinary
set -e
git config --global user.name dev
git config --global user.email dev@example.invalid
git init -q -b main repo
cd repo
seq 1 20 > data.txt
git add . && git commit -qm "Add data"
cat > calc.py <<'E'
def mean(xs):
    if not xs:
        raise ValueError("empty list")
    return sum(xs) / len(xs)
E
git add calc.py; git commit -qm 'Add calc'; git clone -q . ../ci; cd ../ci
python3 -c 'import calc; assert calc.mean([2, 4]) == 3'
tar czf "/tmp/calc-$(git rev-parse --short HEAD).tgz" calc.py
