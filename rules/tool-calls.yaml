# For sandboxes that hold a conversation: an offence ends its tool call, and the sandbox lives on.
# Load it after the default pack, with `--rules builtin:tool-calls`. An offender that is in no call still costs its sandbox.

- rule: sensitive-file-read
  action: kill-call
  override: {action: replace}

- rule: cloud-metadata-connect
  action: kill-call
  override: {action: replace}

- rule: reverse-shell
  action: kill-call
  override: {action: replace}

- rule: fork-storm
  action: kill-call
  override: {action: replace}
