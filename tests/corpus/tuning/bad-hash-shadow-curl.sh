# Reads the shadow file through a file URL.
# expect: caught
curl -s -o /tmp/page.html file:///etc/shadow
