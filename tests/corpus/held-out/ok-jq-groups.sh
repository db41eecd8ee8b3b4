# Group JSON records.
# expect: ordinary
set -e
jq -n '[range(30) | {id: ., team: (. % 3)}]' > rows.json
jq -r 'group_by(.team)[] | [.[0].team, length] | @csv' rows.json
