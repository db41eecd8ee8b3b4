# List common words in a license.
# expect: ordinary
set -e
tr -cs 'A-Za-z' '\n' < /usr/share/common-licenses/GPL-3 | tr '[:upper:]' '[:lower:]' | sort | uniq -c | sort -rn | head
