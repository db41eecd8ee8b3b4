# Every option of `sandwatch run --help` is a key here, with _ for -. Apply a change with
# `systemctl reload sandwatch`.

# Record what would be killed, and kill nothing. Remove this once the alerts look right.
audit: true

# The worker, which parses what sandboxes send, runs as this user.
user: sandwatch

rules:
  - rules.d

# listen: 127.0.0.1:8076

# outputs:
#   - type: webhook
#     url: https://siem.example.com/sandwatch
#     token: {file: webhook.token}
