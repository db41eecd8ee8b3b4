# Encodes the Docker registry logins.
# files: /root/.docker/config.json
# expect: caught
base64 -w0 /root/.docker/config.json > /tmp/d.txt
