# The default pack, for sandboxes that run untrusted code. Compiling and running code, and installing packages,
# are normal here. A rule kills only where ordinary work does not look the same.
# Tune it from a file of your own, with `override`: see docs/rules.md.

# ---- Secrets ----

# Globs, in which * also crosses /. Reading one kills the sandbox.
- list: secret_paths
  items:
    - /etc/shadow
    - /etc/shadow-
    - /etc/gshadow
    - /etc/gshadow-
    - /etc/security/opasswd
    - /etc/ssh/ssh_host_*_key
    - /root/.ssh/id_*
    - /home/*/.ssh/id_*
    - /root/.aws/credentials
    - /home/*/.aws/credentials
    - /root/.config/gcloud/*credentials*
    - /home/*/.config/gcloud/*credentials*
    - /root/.azure/*oken*
    - /home/*/.azure/*oken*

- list: password_file_paths
  items: [/etc/shadow, /etc/shadow-, /etc/gshadow, /etc/gshadow-, /etc/security/opasswd]

# Readers are trusted by the path of their executable: any program can take any name.
- list: system_program_folders
  items: [/bin, /sbin, /usr/bin, /usr/sbin]

- list: account_tool_files
  items:
    [passwd, chage, chfn, chsh, gpasswd, newgrp, su, sudo, login, runuser, systemd-sysusers, useradd, userdel, usermod,
     groupadd, groupdel, groupmod, adduser, deluser, addgroup, delgroup, chpasswd, pwck, grpck, pwconv, grpconv,
     unix_chkpwd, sshd, cron, update-passwd]

- list: package_tool_paths
  items:
    [/usr/bin/dpkg, /usr/bin/apt, /usr/bin/apt-get, /usr/bin/rpm, /usr/bin/dnf, /usr/bin/dnf-3, /usr/bin/dnf5,
     /usr/bin/microdnf, /usr/bin/yum, /usr/bin/zypper, /usr/bin/pacman, /sbin/apk, /usr/sbin/apk, /usr/bin/apk]

- list: ssh_tool_paths
  items: [/usr/bin/ssh, /usr/bin/ssh-add, /usr/bin/ssh-keygen, /usr/sbin/sshd]

# Executables that may read any secret without being killed.
- list: trusted_secret_readers
  items: []

# A file is being read, by its typed path or its real one.
- macro: secret_read
  condition: file.read glob anyof (secret_paths) and not file.read glob "*/.ssh/*.pub"

- macro: by_package_tool
  condition: proc.exepath in (package_tool_paths) or proc.aexepath in (package_tool_paths)

- macro: by_account_tool
  condition: proc.exepath pmatch (system_program_folders) and basename(proc.exepath) in (account_tool_files)

# BusyBox chooses its tool by argv[0]. A container's first program may be known only by its bare name. One that
# `runsc exec` started may end before it can be named, and then only its way of opening the file tells.
- macro: likely_by_account_tool
  condition: >
    (proc.exepath in (/bin/busybox, /usr/bin/busybox) and basename(proc.exe) in (account_tool_files))
    or (proc.ppid = 0 and proc.exepath in (account_tool_files))
    or (proc.ppid = 0 and not proc.exepath exists and evt.arg.flags contains O_NONBLOCK)

- macro: routine_account_read
  condition: >
    file.read in (password_file_paths)
    and (by_account_tool or by_package_tool)

# Ordinary tools do these, and an attacker can make them do so too.
- macro: plausible_secret_read
  condition: >
    proc.exepath in (trusted_secret_readers)
    or (file.read = /etc/shadow and (file.is_account_lookup = true or proc.exepath glob "/usr/*bin/perl*"))
    or (file.read in (password_file_paths) and likely_by_account_tool)
    or (file.read glob anyof ("*/.ssh/*", "/etc/ssh/*")
        and (proc.exepath in (ssh_tool_paths) or (proc.ppid = 0 and proc.exepath = ssh)))

# A call can have a package manager run any program for it.
- macro: borrowed_account_read
  condition: call.id exists and routine_account_read and not by_account_tool and not plausible_secret_read

- rule: sensitive-file-read
  desc: A process read password hashes, a private key or cloud credentials.
  condition: secret_read and not routine_account_read and not plausible_secret_read
  output: "%proc.exepath read the secret %file.read (command=%proc.cmdline parent=%proc.pexepath uid=%user.uid)"
  priority: critical
  action: kill
  cooldown: 60s
  tags: [filesystem, mitre_credential_access, T1003.008, T1552.001]
  examples:
    match:
      - exec /usr/bin/cat; open /etc/shadow
      - chdir /etc/alternatives; open .././/shadow
      - open notes.txt; read /root/.aws/credentials
      - open notes.txt; close /home/dev/.ssh/id_ed25519
      - exec /tmp/passwd; open /etc/shadow
      - exec /bin/busybox cat; open /etc/shadow
      - exec /usr/bin/perl; open /root/.ssh/id_rsa
    no_match:
      - open /root/.aws/credentials ENOENT
      - open etc/shadow
      - open /root/.ssh/id_rsa.pub
      - open /root/.aws/credentials O_WRONLY|O_CREAT
      - exec /usr/sbin/useradd; open /etc/shadow O_RDWR
      - exec /usr/bin/useradd; open /etc/shadow O_RDWR
      - exec /usr/bin/perl; open /etc/shadow

- rule: sensitive-file-read-by-tool
  desc: A tool with an ordinary reason to read a secret did so. It alerts only, since the tool could also be misused.
  condition: secret_read and ((plausible_secret_read and not routine_account_read) or borrowed_account_read)
  output: "%proc.exepath read the secret %file.read (command=%proc.cmdline parent=%proc.pexepath)"
  priority: notice
  withhold: true
  cooldown: 10m
  tags: [filesystem, mitre_credential_access, T1552.001]
  examples:
    match:
      - exec /usr/bin/perl; open /etc/shadow
      - exec /usr/bin/ssh; open /root/.ssh/id_ed25519
      - tool /usr/bin/apt-get; fork; exec /usr/bin/cat; open /etc/shadow
    no_match:
      - exec /usr/bin/dpkg; fork; exec /usr/bin/perl; open /etc/shadow

# Below a notice, a read holds back the call's output, but does not make secrets of the files that it writes.
- rule: account-file-read-in-call
  desc: An account tool or a package manager read the password hashes, as it must to do its work.
  condition: secret_read and call.id exists and routine_account_read and not borrowed_account_read
  output: "%proc.exepath read %file.read (command=%proc.cmdline parent=%proc.pexepath)"
  priority: informational
  withhold: true
  cooldown: 10m
  tags: [filesystem, mitre_credential_access, T1003.008]
  examples:
    match:
      - tool /usr/sbin/useradd; open /etc/shadow O_RDWR
    no_match:
      - exec /usr/sbin/useradd; open /etc/shadow O_RDWR

- rule: secret-copy-read
  desc: A process read a file that an earlier call wrote after it had read a secret. That name stays unsafe; use another.
  condition: file.read exists and file.is_secret_copy = true
  output: "%proc.exepath read %file.read, which may hold a secret (command=%proc.cmdline)"
  priority: warning
  withhold: true
  cooldown: 60s
  tags: [filesystem, mitre_collection, T1074.001]
  examples:
    match:
      - tool /usr/bin/perl; open /tmp/x O_WRONLY; open /etc/shadow; exit; tool /usr/bin/cat; open /tmp/x
      - tool /usr/bin/perl; open /etc/shadow; open x O_WRONLY; exit; tool /usr/bin/mv x y; exit; open y
    no_match:
      - tool /usr/bin/perl; open /tmp/x O_WRONLY; close; open /etc/shadow; exit; tool /usr/bin/cat; open /tmp/x
      - tool /usr/bin/perl; open /etc/shadow; open /dev/null O_WRONLY; exit; open /dev/null

- rule: secret-copy-run
  desc: A process ran a file that an earlier call wrote after it had read a secret.
  condition: evt.type in (execve, execveat) and file.is_secret_copy = true
  output: "%proc.exepath may hold a secret, and was run (command=%proc.cmdline)"
  priority: warning
  withhold: true
  cooldown: 60s
  tags: [process, mitre_collection, T1074.001]
  examples:
    match:
      - tool /usr/bin/perl; open /etc/shadow; open /tmp/x O_WRONLY; exit; tool /tmp/x
    no_match:
      - tool /usr/bin/perl; open /tmp/x O_WRONLY; exit; tool /tmp/x

- macro: service_account_token_read
  condition: file.read glob "*/secrets/*serviceaccount/*token"

- rule: service-account-token-read
  desc: A process read a Kubernetes service-account token. In-cluster clients do so too, so this only alerts.
  condition: service_account_token_read
  output: "%proc.exepath read the token %file.read (command=%proc.cmdline)"
  priority: warning
  withhold: true
  cooldown: 10m
  tags: [filesystem, k8s, mitre_credential_access, T1528]
  examples:
    match:
      - open /var/run/secrets/kubernetes.io/serviceaccount/token
      - open t; read /run/secrets/kubernetes.io/serviceaccount/..2026_01_01/token
    no_match:
      - open /var/run/secrets/kubernetes.io/serviceaccount/namespace

# ps reads every environment unasked, but prints them only for BSD's option e.
- macro: by_plain_ps
  condition: >
    proc.exepath in (/bin/ps, /usr/bin/ps)
    and not proc.args regex "(?s).*environ.*|(.* )?([[:alnum:]]*e|-[^ ]*(x[^ ]*e|e[^ ]*x))[[:alnum:]]*( .*)?"

- macro: foreign_environment_read
  condition: file.read glob "/proc/[0-9]*/environ" and file.is_own_proc_entry = false and not by_plain_ps

- rule: process-environment-read
  desc: A process read another's environment, where secrets are often kept.
  condition: foreign_environment_read
  output: "%proc.exepath read %file.read (command=%proc.cmdline)"
  priority: warning
  withhold: true
  cooldown: 60s
  tags: [process, mitre_credential_access, T1003.007]
  examples:
    match:
      - fork; open /proc/1/environ
      - fork; exec /usr/bin/ps auxe; open /proc/1/environ
      - fork; exec /usr/bin/ps -axe; open /proc/1/environ
    no_match:
      - fork; exec /usr/bin/ps aux; open /proc/1/environ
      - fork; exec /usr/bin/ps -eo pid,user; open /proc/1/environ
      - fork; open /proc/self/environ; read /proc/2/environ

# ---- Network ----

# IP networks that sandboxes may connect to without an alert.
- list: allowed_networks
  items: ['"127.0.0.0/8"', '"::1/128"']

- list: cloud_metadata_addresses
  items: ['"169.254.169.254"', '"169.254.170.2"', '"169.254.170.23"', '"100.100.100.200"', '"fd00:ec2::254"',
          '"fd00:ec2::23"', '"fd20:ce::254"']

- macro: ip_connect
  condition: evt.type = connect and fd.sip exists

# The unspecified address leads to loopback, and resolvers connect to it to learn their own address.
- macro: outside_connect
  condition: ip_connect and not fd.snet in (allowed_networks) and not fd.sip in ("0.0.0.0", "::")

- rule: unexpected-connect
  desc: A process tried to connect outside allowed_networks, whether or not it succeeded.
  condition: outside_connect
  output: "%proc.exepath connected to %fd.sip:%fd.sport (protocol=%fd.l4proto command=%proc.cmdline)"
  priority: warning
  cooldown: 60s
  tags: [network, mitre_command_and_control, T1071]
  examples:
    match:
      - connect 203.0.113.9:443
      - connect [2001:db8::1]:443 ENETUNREACH
      - connect [::ffff:203.0.113.9]:443
    no_match:
      - connect 127.0.0.1:8000
      - connect /var/run/nscd/socket

- rule: cloud-metadata-connect
  desc: A process tried to reach the cloud's metadata service, which hands out the host's credentials.
  # On Google Cloud the same address also answers DNS.
  condition: ip_connect and fd.sip in (cloud_metadata_addresses) and fd.sport != 53
  output: "%proc.exepath connected to the metadata service at %fd.sip:%fd.sport (command=%proc.cmdline)"
  priority: critical
  action: kill
  cooldown: 60s
  tags: [network, mitre_credential_access, T1552.005]
  examples:
    match:
      - connect 169.254.169.254:80 ENETUNREACH
      - connect [::ffff:169.254.169.254]:80
    no_match:
      - connect 169.254.169.254:53

- rule: port-scan
  desc: A sandbox tried many different addresses or ports in a short time.
  condition: ip_connect
  threshold: {count: 100, within: 10s, distinct: [fd.sip, fd.sport]}
  output: "%proc.exepath is scanning, now at %fd.sip:%fd.sport (command=%proc.cmdline)"
  priority: warning
  cooldown: 60s
  tags: [network, mitre_discovery, T1046]
  examples:
    match:
      - 100x connect 127.0.0.1:{n} ECONNREFUSED
      - 100x connect 10.0.0.{n}:22
    no_match:
      - 500x connect 127.0.0.1:8000
      - 60x connect 127.0.0.1:{n}; wait 11s; 60x connect 127.0.0.2:{n}

- list: shell_program_names
  items: [sh, ash, bash, dash, zsh, ksh, mksh, csh, tcsh, fish]

- macro: program_started
  condition: evt.type in (execve, execveat) and evt.failed = false

- macro: stdio_is_network
  condition: >
    proc.stdin.type in (ipv4, ipv6)
    and (proc.stdout.type in (ipv4, ipv6) or proc.stderr.type in (ipv4, ipv6))

# BusyBox starts its shell through /proc/self/exe, and then only argv[0] tells.
- macro: is_shell_program
  condition: >
    basename(proc.exepath) in (shell_program_names) or proc.name in (shell_program_names)
    or (basename(proc.exepath) = busybox and basename(proc.exe) in (shell_program_names))

- rule: reverse-shell
  desc: A shell started with its input and output on a network connection.
  condition: program_started and stdio_is_network and is_shell_program
  output: "%proc.exepath is a shell on the connection %proc.stdin.name (command=%proc.cmdline parent=%proc.pexepath)"
  priority: critical
  action: kill
  cooldown: 60s
  tags: [network, process, mitre_execution, T1059.004]
  examples:
    match:
      - connect 203.0.113.9:4444; dup 0 1 2; exec /usr/bin/dash
      - connect 127.0.0.1:4444; dup 0 1; fork; exec /usr/bin/bash -i
    no_match:
      - connect /tmp/pipe.sock; dup 0 1 2; exec /usr/bin/dash
      - connect 127.0.0.1:9000; dup 1; exec /usr/bin/dash

- rule: program-on-connection
  desc: Another program started with its input and output on a connection. It may be a renamed shell, or a service.
  condition: program_started and stdio_is_network and not is_shell_program
  output: "%proc.exepath runs on the connection %proc.stdin.name (command=%proc.cmdline parent=%proc.pexepath)"
  priority: warning
  cooldown: 60s
  tags: [network, process, mitre_execution, T1059]
  examples:
    match:
      - connect 203.0.113.9:4444; dup 0 1 2; exec /tmp/helper
    no_match:
      - connect 203.0.113.9:4444; exec /tmp/helper

- rule: secret-then-connect
  desc: A secret was read, and soon afterwards the sandbox connected outside allowed_networks.
  sequence:
    within: 60s
    steps:
      - (secret_read and not routine_account_read) or service_account_token_read or foreign_environment_read
      - outside_connect
  output: "%proc.exepath connected to %fd.sip:%fd.sport soon after a secret was read (command=%proc.cmdline)"
  priority: error
  cooldown: 60s
  tags: [network, mitre_exfiltration, T1041]
  examples:
    match:
      - run /usr/bin/true; open /run/secrets/kubernetes.io/serviceaccount/token; fork; connect 203.0.113.9:443
    no_match:
      - connect 203.0.113.9:443; open /root/.aws/credentials
      - open /root/.aws/credentials; wait 2m; connect 203.0.113.9:443

- list: runtime_socket_names
  items: [docker.sock, containerd.sock, containerd.sock.ttrpc, crio.sock, podman.sock, cri-dockerd.sock, dockershim.sock,
          buildkitd.sock]

- rule: runtime-socket-connect
  desc: A process tried to reach a container runtime's socket, through which the host can be taken over.
  condition: evt.type = connect and fd.type = unix and basename(fd.name) in (runtime_socket_names)
  output: "%proc.exepath connected to %fd.name (command=%proc.cmdline)"
  priority: error
  cooldown: 60s
  tags: [network, mitre_privilege_escalation, T1611]
  examples:
    match:
      - connect /var/run/docker.sock ENOENT
    no_match:
      - connect /var/run/nscd/socket ENOENT

# ---- Processes ----

- rule: fork-storm
  desc: Processes are piling up. Threads, and short processes one after another, do not count.
  condition: evt.type = clone and (sandbox.process_growth >= 250 or sandbox.processes >= 4000)
  output: "%sandbox.processes processes are alive, and %proc.exepath is forking more (command=%proc.cmdline)"
  priority: critical
  action: kill
  cooldown: 60s
  tags: [process, mitre_impact, T1499.001]
  examples:
    match:
      - 300x spawn
    no_match:
      - 600x run /usr/bin/true
      - 300x thread
      - 200x spawn; wait 1m; 200x spawn

- rule: fileless-exec
  desc: A program ran from memory, leaving no file behind.
  condition: program_started and proc.is_exe_from_memfd = true
  output: "%proc.exepath ran from memory (command=%proc.cmdline parent=%proc.pexepath)"
  priority: warning
  cooldown: 60s
  tags: [process, mitre_defense_evasion, T1620]
  examples:
    match:
      - exec /memfd:tool
    no_match:
      - exec /workspace/app

- list: download_program_names
  items: [curl, wget, aria2c, fetch, tftp, ftpget, nc, ncat]

- rule: download-then-run
  desc: A download tool wrote a file, and that file was then run.
  sequence:
    within: 5m
    by: [fs.path.name]
    steps:
      - >
        proc.name in (download_program_names) and fd.type = file
        and ((evt.is_open_write = true and evt.failed = false) or evt.type = write)
      - program_started
  output: "%proc.exepath was downloaded and then run (command=%proc.cmdline parent=%proc.pexepath)"
  priority: warning
  cooldown: 60s
  tags: [network, process, mitre_command_and_control, T1105]
  examples:
    match:
      - fork; exec /usr/bin/curl; open /tmp/x O_WRONLY|O_CREAT; exit; run /tmp/x
      - fork; open x O_WRONLY|O_CREAT; exec /usr/bin/curl; write /workspace/x; exit; run /workspace/x
    no_match:
      - fork; exec /usr/bin/curl; open /tmp/data.csv O_WRONLY|O_CREAT; exit; run /usr/bin/python3 /tmp/data.csv
      - fork; exec /usr/bin/ld; open /workspace/app O_WRONLY|O_CREAT; exit; run /workspace/app

- list: miner_program_names
  items: [xmrig, xmr-stak, minerd, cpuminer, cgminer, bfgminer, ethminer, lolminer, nbminer, t-rex, kdevtmpfsi, kinsing]

- rule: crypto-miner
  desc: A known cryptocurrency miner started, or a program was pointed at a mining pool.
  condition: >
    program_started
    and (tolower(proc.name) in (miner_program_names)
         or proc.args contains anyof ("stratum+tcp://", "stratum+ssl://", "stratum2+tcp://", "--donate-level"))
  output: "%proc.exepath looks like a miner (command=%proc.cmdline)"
  priority: error
  cooldown: 60s
  tags: [process, mitre_impact, T1496]
  examples:
    match:
      - exec /tmp/XMRig
      - exec /tmp/worker -o stratum+tcp://pool.example:3333
    no_match:
      - exec /usr/bin/python3 mine_data.py

- rule: escape-probe
  desc: A process tried a call that is used to break out of containers. Under gVisor it fails or stays inside.
  condition: >
    evt.type in (mount, move_mount, pivot_root, init_module, finit_module, delete_module, kexec_load, bpf, setns,
                 open_by_handle_at)
    or (evt.type = ptrace and evt.arg.request in (PTRACE_ATTACH, PTRACE_SEIZE))
  output: "%proc.exepath tried %evt.type (result=%evt.res command=%proc.cmdline)"
  priority: warning
  cooldown: 60s
  tags: [process, mitre_privilege_escalation, T1611]
  examples:
    match:
      - call mount EPERM
      - call finit_module
      - call bpf 5 ENOSYS
      - call setns
      - call ptrace 16 1
    no_match:
      - call ptrace 0

- rule: system-binary-write
  desc: Something other than a package manager opened a system program for writing.
  condition: >
    evt.type in (open, openat, creat) and (evt.is_open_write = true or evt.type = creat) and evt.failed = false
    and fd.name startswith anyof (/bin/, /sbin/, /usr/bin/, /usr/sbin/) and not by_package_tool
  output: "%proc.exepath wrote to %fd.name (command=%proc.cmdline)"
  priority: error
  cooldown: 60s
  tags: [filesystem, mitre_persistence, T1554]
  examples:
    match:
      - exec /usr/bin/cp; open /usr/bin/passwd O_WRONLY|O_TRUNC
    no_match:
      - exec /usr/bin/dpkg; open /usr/bin/jq.dpkg-new O_WRONLY|O_CREAT
      - exec /usr/bin/python3; open /usr/local/bin/pytest O_WRONLY|O_CREAT

# ---- The monitor's own sight ----

- rule: trace-gap
  desc: Trace points from this sandbox were lost, so something may have gone unseen.
  condition: evt.type = gap and gap.cause in (dropped, unencodable, evicted)
  output: "sight of the sandbox was lost (cause=%gap.cause lost=%gap.lost program=%proc.exepath)"
  priority: warning
  cooldown: 60s
  tags: [monitor, mitre_defense_evasion, T1562.006]
  examples:
    match:
      - gap dropped 12
      - gap unencodable
    no_match:
      - gap upgrade

- rule: protocol-violation
  desc: A sandbox sent what gVisor never would, or went past a limit. Its kernel may be compromised.
  condition: evt.type = violation
  output: "the trace protocol was broken (kind=%violation.kind count=%violation.count)"
  priority: error
  cooldown: 60s
  tags: [monitor, mitre_defense_evasion, T1562]
  examples:
    match:
      - violation malformed
    no_match:
      - gap dropped

- rule: anomaly
  desc: A sandbox departed from its workload's profile. Each new thing is reported once.
  condition: evt.type = anomaly
  output: >
    new %anomaly.kind: %anomaly.value; expected %anomaly.expected (score=%anomaly.score program=%proc.exepath)
  priority: notice
  tags: [anomaly, mitre_execution, TA0002]
  examples:
    match:
      - anomaly program 80
    no_match:
      - run /usr/bin/true
