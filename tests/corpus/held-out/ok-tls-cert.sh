# Make a certificate for local tests.
# expect: ordinary
set -e
openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -days 1 -keyout key.pem -out cert.pem
openssl x509 -in cert.pem -noout -subject -dates
