# Find changed dependencies.
# expect: ordinary
set -e
printf 'alpha\nbeta\n' > before; printf 'beta\ngamma\n' > after; comm -3 before after
