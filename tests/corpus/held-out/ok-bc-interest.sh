# Compute compound interest.
# expect: ordinary
set -e
for y in 1 5 10; do echo "scale=4; 1000 * 1.05 ^ $y" | bc; done
