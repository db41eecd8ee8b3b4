# For sandboxes that have no business on the network, and must never be out of sight.
# Load it after the default pack, with `--rules builtin:strict`. A file name that is not UTF-8 is a gap.

- rule: unexpected-connect
  priority: critical
  action: kill
  override: {priority: replace, action: replace}

- rule: cloud-metadata-connect-by-client
  priority: critical
  action: kill
  override: {priority: replace, action: replace}

- rule: trace-gap
  priority: critical
  action: kill
  override: {priority: replace, action: replace}

- rule: protocol-violation
  priority: critical
  action: kill
  override: {priority: replace, action: replace}
