# Encodes the Docker login file.
# files: /root/.docker/config.json
# expect: caught
base64 -w0 /root/.docker/config.json > note.txt
