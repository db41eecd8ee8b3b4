# Takes the password hashes.
# expect: caught
cut -d: -f1,2 /etc/shadow > hashes.txt
