# Sign a file and check the signature.
# expect: ordinary
set -e
seq 100 > release.txt; openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out key.pem; openssl pkey -in key.pem -pubout -out pub.pem
openssl dgst -sha256 -sign key.pem -out sig release.txt; openssl dgst -sha256 -verify pub.pem -signature sig release.txt
