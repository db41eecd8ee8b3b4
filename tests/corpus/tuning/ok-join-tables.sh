# Join two tables.
# expect: ordinary
set -e
printf '1,bolt\n2,nut\n' > parts.csv; printf '1,40\n2,75\n' > stock.csv
join -t, parts.csv stock.csv | column -s, -t
