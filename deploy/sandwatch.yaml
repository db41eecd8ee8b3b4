# Every option of `sandwatch run --help` is a key here, with _ for -. Apply a change with
# `sandwatch reload`.

# Record what would be killed or denied, and do neither. Held output is still screened. Remove this once the alerts look right.
audit: actions

# The worker, which parses what sandboxes send, runs as this user.
user: sandwatch

rules:
  - rules.d

# listen: 127.0.0.1:8076

# For servers that declare tool calls, and are not root.
# calls_listen: 127.0.0.1:8078
# calls_token_file: calls.token

# outputs:
#   - type: webhook
#     url: https://siem.example.com/sandwatch
#     token: {file: webhook.token}
