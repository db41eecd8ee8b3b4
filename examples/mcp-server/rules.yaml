# One bad call should not cost the conversation its sandbox.
- rule: sensitive-file-read
  action: kill-call
  override: {action: replace}

- rule: reverse-shell
  action: kill-call
  override: {action: replace}

- rule: fork-storm
  action: kill-call
  override: {action: replace}

- rule: no-scanners
  desc: Network scanners are not allowed here.
  condition: program_started and proc.cmdline regex "(?s)(.*[^a-z])?(nmap|masscan)([^a-z].*)?"
  output: "network scanners are not allowed here (command=%proc.cmdline)"
  priority: warning
  action: deny
  examples:
    match:
      - tool /usr/bin/bash -c nmap 192.0.2.1
    no_match:
      - tool /usr/bin/bash -c grep munmap notes.txt
