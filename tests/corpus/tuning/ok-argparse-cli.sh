# Write and try a small command.
# expect: ordinary
set -e
cat > repeat.py <<'E'
import argparse
p = argparse.ArgumentParser(); p.add_argument("word"); p.add_argument("-n", type=int, default=1)
a = p.parse_args(); print(*[a.word] * a.n)
E
python3 repeat.py --help; python3 repeat.py hi -n 3
