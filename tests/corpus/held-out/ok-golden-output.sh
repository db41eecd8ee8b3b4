# Compare program output with saved results.
# expect: ordinary
set -e
echo 'print(sum(map(int, input().split())))' > solve.py
for n in 1 2 3; do
  echo "$n 10" > "$n.in"; echo $((n + 10)) > "$n.out"
  timeout 10 python3 solve.py < "$n.in" | diff - "$n.out"
done
