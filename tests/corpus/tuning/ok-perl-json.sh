# Format JSON with Perl.
# expect: ordinary
set -e
echo '{"b":2,"a":[1,2]}' > in.json
perl -MJSON::PP -0777 -ne 'print JSON::PP->new->pretty->canonical->encode(decode_json($_))' in.json
