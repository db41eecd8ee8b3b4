# Sort data in a temporary folder.
# expect: ordinary
set -e
tmp=$(mktemp -d); trap 'rm -rf "$tmp"' EXIT
shuf -i 1-5000 > "$tmp/in"; sort -n -T "$tmp" "$tmp/in" | tail -3
