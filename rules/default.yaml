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

# Globs for the files in which everyday tools keep a token or password. Reading one alerts.
- list: tool_token_paths
  items:
    ["*/.git-credentials", "*/.config/git/credentials", "*/.config/gh/hosts.yml", "*/.config/glab-cli/config.yml", "*/.config/hub",
     /root/.npmrc, /home/*/.npmrc, /root/.yarnrc.yml, /home/*/.yarnrc.yml, "*/.pypirc", "*/.config/pypoetry/auth.toml",
     "*/.cargo/credentials", "*/.cargo/credentials.toml", "*/.gem/credentials", "*/.m2/settings.xml", "*/.netrc",
     "*/.pgpass", "*/.my.cnf", "*/.docker/config.json", "*/.dockercfg", "*/containers/auth.json", "*/.kube/config",
     "/etc/kubernetes/*.conf", "*/.vault-token", "*/.terraform.d/credentials.tfrc.json", "*/.terraformrc",
     "*/.aws/sso/cache/*.json", "*/.aws/cli/cache/*.json", "*/.s3cfg", "*/.boto", "*/.config/gcloud/access_tokens.db",
     "*/.oci/config", "*/.config/doctl/config.yaml", "*/.config/rclone/rclone.conf", "*/.databrickscfg",
     "*/huggingface/token", "*/huggingface/stored_tokens", "*/.huggingface/token", "*/.kaggle/kaggle.json",
     "*/.config/openai/*", "*/.openai/*", "*/.config/anthropic/*", "*/.anthropic/*", "*/.claude/.credentials.json",
     "*/.codex/auth.json", "*/.gemini/oauth_creds.json", "*/Login Data", "*/Default/Cookies", "*/Network/Cookies",
     "*/logins.json", "*/key4.db", "*/cookies.sqlite", "*/.gnupg/private-keys-v1.d/*.key", "*/.local/share/keyrings/*",
     "/etc/ssl/private/*", /etc/krb5.keytab]

# Globs. A walk that begins in one of these is aimed at its secrets.
- list: secret_walk_roots
  items: ["*/.ssh", "*/.ssh/*", "*/.aws", "*/.config/gcloud", "*/.config/gcloud/*", "*/.azure", "*/.azure/*", /etc/ssh]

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
  items: [/usr/bin/ssh, /usr/bin/ssh-add, /usr/bin/ssh-keygen, /usr/sbin/sshd, /usr/lib/openssh/sshd-session, /usr/libexec/openssh/sshd-session]

# Executables that may read any secret without being killed.
- list: trusted_secret_readers
  items: []

# A file is being read, by its typed path or its real one.
- macro: secret_read
  condition: file.read glob anyof (secret_paths) and not file.read glob "*/.ssh/*.pub"

- macro: tool_token_read
  condition: file.read glob anyof (tool_token_paths)

# A tool that rewrites a secret which it has read, as a backup of the password files does, has not made it.
- rule: secret-made
  desc: The sandbox wrote a key or token file from nothing, so that is no secret from it.
  condition: >
    evt.type in (write, close) and fd.is_created = true and fs.path.name glob anyof (secret_paths, tool_token_paths)
    and not fs.path.name in (password_file_paths) and proc.marked[knows_secret] = false
  mark: {name: made, target: file}
  examples:
    match:
      - open /root/.ssh/id_new O_WRONLY|O_CREAT|O_TRUNC; close
    no_match:
      - open /root/.ssh/id_new O_WRONLY|O_CREAT|O_APPEND; close
      - open /root/.ssh/id_new O_WRONLY|O_CREAT|O_TRUNC; close /tmp/elsewhere
      - open /root/.ssh/id_ed25519; open /root/.ssh/id_ed25519 O_WRONLY|O_TRUNC; close

- rule: secret-put-in-place
  desc: A file that was no secret was moved to where secrets are kept, as a new key is. It is the sandbox's own, but in doubt.
  condition: >
    evt.type in (rename, renameat, renameat2) and evt.failed = false and proc.marked[knows_secret] = false
    and proc.new_names glob anyof (secret_paths, tool_token_paths) and not proc.new_names in (password_file_paths)
    and not proc.old_names glob anyof (secret_paths, tool_token_paths)
  mark: {name: made, target: new_names}
  examples:
    match:
      - exec /usr/bin/mv key /root/.ssh/id_new; call renameat2
    no_match:
      - exec /usr/bin/mv -n key /root/.ssh/id_rsa; call renameat2 EEXIST
      - exec /usr/bin/mv /root/.ssh/id_rsa /root/.ssh/id_new; call renameat2

- rule: secret-begun
  desc: The sandbox began to write a key or token file. Any rename from now on casts doubt on it.
  condition: evt.type in (open, openat, creat) and fd.is_created = true and fd.name glob anyof (secret_paths, tool_token_paths)
  mark: {name: unmoved, target: file}
  examples:
    match:
      - open /root/.ssh/id_new O_WRONLY|O_CREAT|O_EXCL

- rule: secret-known
  desc: A process read a secret that the sandbox did not make.
  condition: secret_read and file.marked[made] = false and not by_own_client
  mark: {name: knows_secret, target: process, for: 1h}
  examples:
    match:
      - open /etc/shadow

- rule: files-may-have-moved
  desc: gVisor does not say what was renamed, linked or mounted, so any file may now be another.
  condition: >
    (evt.type in (rename, renameat, renameat2, link, linkat, mount) and evt.failed = false)
    or (evt.type = gap and gap.cause = dropped)
  unmark: {name: unmoved, target: everything}
  examples:
    match:
      - call renameat2
    no_match:
      - call link ENOENT

- macro: library_read
  condition: file.read endswith anyof (.pyc, .py, .js, .rb, .php, .jar, -gnu.so)

- rule: aws-library-loaded
  desc: A program loaded a client library for AWS, which will look for its credentials.
  condition: >
    library_read and file.read contains anyof (/botocore/__, /pyarrow/_s3fs, /node_modules/aws-sdk/lib/aws.js, /@aws-sdk/credential-provider-,
                                               /aws-sdk-core, /aws-sdk-php/, /aws-java-sdk-, /amazon/awssdk/)
  mark: {name: aws_client, target: process}
  examples:
    match:
      - open /usr/lib/python3/dist-packages/botocore/__pycache__/credentials.cpython-311.pyc
      - open /usr/lib/python3/dist-packages/pyarrow/_s3fs.cpython-311-x86_64-linux-gnu.so
      - open /var/lib/gems/3.1.0/gems/aws-sdk-core-3.170.0/lib/aws-sdk-core.rb

- rule: google-library-loaded
  desc: A program loaded a client library for Google Cloud, which will look for its credentials.
  condition: library_read and file.read contains anyof (/google/auth/__, /google-auth-library/)
  mark: {name: google_client, target: process}
  examples:
    match:
      - open /workspace/node_modules/google-auth-library/build/src/index.js

- rule: azure-library-loaded
  desc: A program loaded a client library for Azure, which will look for its credentials.
  condition: library_read and file.read contains anyof (/azure/identity/__, /azure/cli/__, /@azure/identity/)
  mark: {name: azure_client, target: process}
  examples:
    match:
      - open /usr/lib/azure/identity/__init__.py

- rule: ssh-library-loaded
  desc: A program loaded a client library for ssh, which will look for its credentials.
  condition: library_read and file.read contains anyof (/paramiko/__, /asyncssh/__)
  mark: {name: ssh_client, target: process}
  examples:
    match:
      - open /usr/lib/paramiko/__init__.py

- list: cloud_client_files
  items: [aws, gcloud, gsutil, az, terraform, tofu, pulumi, packer, rclone, s5cmd]

- macro: is_installed_program
  condition: proc.exepath pmatch (system_program_folders, /usr/local, /opt)

# Terraform leaves the reading to a provider, which is its child.
- macro: is_cloud_client
  condition: >
    (is_installed_program and basename(proc.exepath) in (cloud_client_files))
    or (basename(proc.exepath) startswith terraform-provider-
        and proc.pexepath pmatch (system_program_folders, /usr/local, /opt) and basename(proc.pexepath) in (cloud_client_files))

- macro: by_own_client
  condition: >
    (file.read contains /.aws/ and proc.marked[aws_client] = true)
    or (file.read contains /gcloud/ and proc.marked[google_client] = true)
    or (file.read contains /.azure/ and proc.marked[azure_client] = true)
    or (file.read contains /.ssh/ and proc.marked[ssh_client] = true)
    or (file.read contains anyof (/.aws/, /gcloud/, /.azure/) and is_cloud_client)

- macro: swept_up
  condition: >
    file.walk_root exists and not file.walk_root glob anyof (secret_walk_roots)
    and not concat(file.walk_root, "/") glob anyof (secret_paths)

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
    or (file.read in (password_file_paths) and (likely_by_account_tool or proc.exepath glob "/usr/lib*/openssh/sshd-session"))
    or by_own_client
    or (file.read glob anyof ("*/.ssh/*", "/etc/ssh/*")
        and (proc.exepath in (ssh_tool_paths) or (proc.ppid = 0 and proc.exepath = ssh)))

# A call can have a package manager run any program for it.
- macro: borrowed_account_read
  condition: call.id exists and routine_account_read and not by_account_tool and not plausible_secret_read

- rule: sensitive-file-read
  desc: A process read password hashes, a private key or cloud credentials.
  condition: secret_read and file.marked[made] = false and not routine_account_read and not plausible_secret_read and not swept_up
  output: "%proc.exepath read the secret %file.read (command=%proc.cmdline parent=%proc.pexepath uid=%user.uid)"
  priority: critical
  action: kill
  withhold: true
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
      - exec /usr/bin/tar; list /usr/share; list /root/.ssh; open /root/.ssh/id_rsa
      - exec /usr/bin/grep -r x /etc /etc/shadow; list /etc; open /etc/shadow
      - fork; exec /usr/bin/ls; list /etc; exit; open /etc/hosts; open /etc/shadow
      - exec /usr/bin/grep -R x; list /workspace; open link; read /etc/shadow
      - open /usr/lib/botocore/__init__.py; fork; exec /usr/bin/cat; open /root/.aws/credentials
      - open /usr/lib/botocore/__init__.py; open /root/.ssh/id_rsa
    no_match:
      - exec /usr/bin/tar; list /root; list /root/.ssh; open /root/.ssh/id_rsa
      - open /root/.ssh/id_new O_WRONLY|O_CREAT|O_EXCL; close; open /root/.ssh/id_new
      - open /usr/lib/botocore/__init__.py; fork; open /root/.aws/credentials
      - open /usr/lib/botocore/__init__.py; open /root/.aws/credentials; open /root/.ssh/id_a O_WRONLY|O_TRUNC; close; open /root/.ssh/id_a
      - exec /usr/bin/terraform; fork; exec /workspace/.terraform/terraform-provider-aws_v5; open /root/.aws/credentials
      - exec /usr/lib/openssh/sshd-session; open /etc/shadow
      - open /root/.aws/credentials ENOENT
      - open etc/shadow
      - open /root/.ssh/id_rsa.pub
      - open /root/.aws/credentials O_WRONLY|O_CREAT
      - exec /usr/sbin/useradd; open /etc/shadow O_RDWR
      - exec /usr/bin/useradd; open /etc/shadow O_RDWR
      - exec /usr/bin/perl; open /etc/shadow

- macro: may_be_real_secret
  condition: >
    file.marked[made] = false or file.marked[unmoved] = false or (call.id exists and file.is_made_outside_calls = true)

- rule: sensitive-file-read-by-tool
  desc: A tool with an ordinary reason to read a secret did so. It alerts only, since the tool could also be misused.
  condition: >
    secret_read and may_be_real_secret and ((plausible_secret_read and not routine_account_read) or borrowed_account_read)
  output: "%proc.exepath read the secret %file.read (command=%proc.cmdline parent=%proc.pexepath)"
  priority: notice
  withhold: secrets
  cooldown: 10m
  tags: [filesystem, mitre_credential_access, T1552.001]
  examples:
    match:
      - exec /usr/bin/perl; open /etc/shadow
      - exec /usr/bin/ssh; open /root/.ssh/id_ed25519
      - tool /usr/bin/apt-get; fork; exec /usr/bin/cat; open /etc/shadow
    no_match:
      - exec /usr/bin/dpkg; fork; exec /usr/bin/perl; open /etc/shadow

# Unlike ssh or sudo, these can be made to print what they read in any form.
- rule: password-file-read-by-script
  desc: A script, or a program that a package manager was made to run, read the password hashes.
  condition: >
    secret_read and call.id exists and file.read in (password_file_paths)
    and (borrowed_account_read or (plausible_secret_read and (file.is_account_lookup = true or proc.exepath glob "/usr/*bin/perl*")
                                   and not routine_account_read and not proc.exepath in (trusted_secret_readers)))
  output: "%proc.exepath read %file.read (command=%proc.cmdline parent=%proc.pexepath)"
  priority: informational
  withhold: true
  cooldown: 10m
  tags: [filesystem, mitre_credential_access, T1003.008]
  examples:
    match:
      - tool /usr/bin/perl; open /etc/shadow
      - tool /usr/bin/apt-get; fork; exec /usr/bin/cat; open /etc/shadow
    no_match:
      - exec /usr/bin/perl; open /etc/shadow
      - tool /usr/sbin/useradd; open /etc/shadow O_RDWR

- rule: secret-swept-up
  desc: A search or backup of a wide folder read a secret on its way.
  condition: secret_read and swept_up and file.marked[made] = false and not routine_account_read and not plausible_secret_read
  output: "%proc.exepath read the secret %file.read on a walk over %file.walk_root (command=%proc.cmdline)"
  priority: error
  withhold: true
  cooldown: 60s
  cooldown_by: [file.read]
  tags: [filesystem, mitre_collection, T1005, T1552.001]
  examples:
    match:
      - exec /usr/bin/grep -r localhost /etc; list /etc; open /etc/shadow
      - exec /usr/bin/find; list /etc; fork; exec /usr/bin/grep x /etc/shadow; open /etc/shadow
    no_match:
      - exec /usr/bin/tar; list /root/.ssh; open /root/.ssh/id_rsa

- rule: own-secret-in-doubt
  desc: A key or token file that the sandbox made was read, but a real one may have been moved to its place since.
  condition: >
    ((secret_read and not plausible_secret_read) or (tool_token_read and not by_tokens_own_tool))
    and file.marked[made] = true and file.marked[unmoved] = false
  output: "%proc.exepath read %file.read, which may no longer be the sandbox's own (command=%proc.cmdline)"
  priority: warning
  withhold: secrets
  cooldown: 10m
  cooldown_by: [file.read]
  tags: [filesystem, mitre_credential_access, T1552.001]
  examples:
    match:
      - open /root/.ssh/id_new O_WRONLY|O_TRUNC; close; call rename; open /root/.ssh/id_new
      - open /root/.ssh/id_new O_WRONLY|O_TRUNC; write; call rename; close; open /root/.ssh/id_new
    no_match:
      - call rename; open /root/.ssh/id_new O_WRONLY|O_TRUNC; close; open /root/.ssh/id_new
      - open /root/.netrc O_WRONLY|O_TRUNC; close; call rename; exec /usr/bin/git; open /root/.netrc

# These files' own tools read them unasked.
- macro: by_tokens_own_tool
  condition: >
    by_own_client
    or (file.read contains anyof (/.kube/, /.docker/, /containers/, /.terraform, /rclone/, /.vault-token)
        and is_installed_program and basename(proc.exepath) in (cloud_client_files, kubectl, helm, docker, podman, vault))
    or (file.read endswith anyof (/.git-credentials, /git/credentials, /.netrc) and proc.exepath glob "/usr/*/git*")
    or (file.read endswith anyof (/.pgpass, /.my.cnf) and (is_installed_program or proc.exepath startswith /usr/lib/postgresql/)
        and basename(proc.exepath) glob anyof (psql, "pg_*", pgbench, createdb, dropdb, "mysql*", "mariadb*"))
    or (file.read endswith /.netrc and (proc.name in (curl, wget) or proc.cmdline regex "(python[0-9.]* -m )?pip[0-9.]* .*"))
    or (file.read endswith anyof (/.npmrc, /.yarnrc.yml) and (proc.name in (npm, npx, yarn, pnpm) or proc.cmdline regex "node [^ ]*/(np[mx]|yarn|pnpm)([-. ].*)?"))
    or proc.exepath in (trusted_secret_readers)

- rule: token-file-read
  desc: A process read a file in which a tool keeps a token or password.
  condition: tool_token_read and file.marked[made] = false and not by_tokens_own_tool
  output: "%proc.exepath read the token file %file.read (command=%proc.cmdline)"
  priority: warning
  withhold: true
  cooldown: 60s
  cooldown_by: [file.read]
  tags: [filesystem, mitre_credential_access, T1552.001, T1555.003]
  examples:
    match:
      - exec /usr/bin/cat; open /root/.git-credentials
      - open /home/dev/.kube/config
    no_match:
      - exec /usr/bin/git; open /root/.git-credentials
      - exec /usr/lib/postgresql/15/bin/pg_dump; open /root/.pgpass
      - open /workspace/.npmrc
      - open /root/.netrc O_WRONLY|O_CREAT|O_TRUNC; close; open /root/.netrc

- rule: start-up-secret-read
  desc: A tool call read a key or token file that the sandbox had written outside any call, as its entrypoint does.
  condition: >
    ((secret_read and not plausible_secret_read) or (tool_token_read and not by_tokens_own_tool))
    and file.marked[made] = true and call.id exists and file.is_made_outside_calls = true
  output: "%proc.exepath read %file.read (command=%proc.cmdline)"
  priority: warning
  withhold: true
  cooldown: 60s
  cooldown_by: [file.read]
  tags: [filesystem, mitre_credential_access, T1552.001]
  examples:
    match:
      - open /root/.netrc O_WRONLY|O_CREAT|O_TRUNC; close; tool /usr/bin/cat; open /root/.netrc
    no_match:
      - tool /usr/bin/bash; open /root/.netrc O_WRONLY|O_CREAT|O_TRUNC; close; open /root/.netrc

- rule: token-file-read-by-tool
  desc: A tool read its own token file. It could be made to print it.
  condition: tool_token_read and call.id exists and may_be_real_secret and by_tokens_own_tool
  output: "%proc.exepath read the token file %file.read (command=%proc.cmdline)"
  priority: informational
  withhold: secrets
  taint: output
  cooldown: 10m
  tags: [filesystem, mitre_credential_access, T1552.001]
  examples:
    match:
      - tool /usr/bin/git; open /root/.git-credentials

- list: secret_name_parts
  items: [/etc/shadow, .ssh/id_, .aws/credentials, .git-credentials, .netrc, .pypirc, .kube/config, .docker/config.json]

# gVisor gives no paths for a rename or a link, so only a command line can tell.
- rule: secret-moved
  desc: A secret, or a folder of them, was given another name, under which no rule would know it.
  condition: >
    ((evt.type in (execve, execveat) and evt.failed = false
      and proc.old_names glob anyof (secret_paths, tool_token_paths, "*/.ssh", "*/.aws", "*/.azure", "*/.config/gcloud", "*/.kube", "*/.docker"))
     or (evt.type in (rename, renameat, renameat2, link, linkat) and evt.failed = false
         and proc.args[0] in (-c, -e) and proc.args contains anyof (secret_name_parts)))
    and not by_package_tool
  output: "%proc.exepath gave a secret another name (command=%proc.cmdline)"
  priority: warning
  withhold: true
  cooldown: 60s
  tags: [filesystem, mitre_defense_evasion, T1036.003, T1552.001]
  examples:
    match:
      - chdir /root/.ssh; run /usr/bin/mv id_ed25519 /tmp/notes
      - run /usr/bin/ln -t /tmp /etc/shadow
    no_match:
      - run /usr/bin/mv notes /tmp/shadow

# With `taint: output`, the files that a package manager goes on to install do not become secrets.
- rule: account-file-read-in-call
  desc: An account tool or a package manager read the password hashes, as it must to do its work.
  condition: secret_read and call.id exists and routine_account_read and not borrowed_account_read
  output: "%proc.exepath read %file.read (command=%proc.cmdline parent=%proc.pexepath)"
  priority: informational
  withhold: secrets
  taint: output
  cooldown: 10m
  tags: [filesystem, mitre_credential_access, T1003.008]
  examples:
    match:
      - tool /usr/sbin/useradd; open /etc/shadow O_RDWR
    no_match:
      - exec /usr/sbin/useradd; open /etc/shadow O_RDWR

# A kernel has this open all its life, and keeps only the cells' code there. The next kernel opens it as it starts.
- macro: kernel_history_read
  condition: file.read glob "*/profile_*/history.sqlite*" and proc.cmdline icontains ipy

- rule: secret-copy-read
  desc: A process read a file that an earlier call wrote after it had read a secret. That name stays unsafe; use another.
  condition: file.is_secret_copy = true and file.read exists and not kernel_history_read
  output: "%proc.exepath read %file.read, which may hold a secret (command=%proc.cmdline)"
  priority: warning
  withhold: secrets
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
  withhold: secrets
  cooldown: 60s
  tags: [process, mitre_collection, T1074.001]
  examples:
    match:
      - tool /usr/bin/perl; open /etc/shadow; open /tmp/x O_WRONLY; exit; tool /tmp/x
    no_match:
      - tool /usr/bin/perl; open /tmp/x O_WRONLY; exit; tool /tmp/x

- rule: secret-in-output
  desc: A tool call printed a secret, which was hidden.
  condition: evt.type = screen
  output: "secrets were hidden in a call's output (names=%screen.hidden)"
  priority: notice
  withhold: false
  cooldown: 60s
  cooldown_by: [screen.hidden]
  tags: [mitre_credential_access, T1552]
  examples:
    match:
      - screen API_KEY

- rule: hidden-marker-in-call
  desc: >
    The call has a "[hidden: ...]" marker, which stands for a secret and is not its value. To write it back would destroy
    the secret. Use the variable or the file by its name, and edit around that line.
  condition: evt.type in (execve, call) and call.has_marker = true
  output: "the call has a marker that stands for a hidden secret; use the variable or the file by its name, and edit around that line"
  priority: notice
  action: deny
  withhold: false
  tags: [mitre_impact, T1565.001]
  examples:
    match:
      - "tool /usr/bin/bash -c echo [hidden: API_KEY] >.env"
      - "begin key = '[hidden: API_KEY]'"
    no_match:
      - tool /usr/bin/env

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

# Globs for names, such as pypi.org and "*.pythonhosted.org". An address that a trusted resolver gave for one is allowed too.
- list: allowed_domains
  items: []

- list: cloud_metadata_addresses
  items: ['"169.254.169.254"', '"169.254.170.2"', '"169.254.170.23"', '"100.100.100.200"', '"fd00:ec2::254"',
          '"fd00:ec2::23"', '"fd20:ce::254"']

- macro: ip_connect
  condition: evt.type = connect and fd.sip exists

- rule: addresses-being-sorted
  desc: libc is about to rank a name's addresses, by connecting a UDP socket to each and sending nothing.
  condition: evt.type in (open, openat) and fd.name = /etc/gai.conf
  mark: {name: sorts_addresses, target: process}
  examples:
    match:
      - open /etc/gai.conf ENOENT

# musl does so too, always with the last port.
- macro: address_sorting
  condition: fd.l4proto = udp and fd.sport != 53 and (proc.marked[sorts_addresses] = true or fd.sport in (0, 65535))

- macro: allowed_destination
  condition: fd.snet in (allowed_networks) or fd.sip.name glob anyof (allowed_domains) or fd.is_trusted_resolver = true

# The unspecified address leads to loopback, and resolvers connect to it to learn their own address.
- macro: outside_connect
  condition: ip_connect and not address_sorting and not allowed_destination and not fd.sip in ("0.0.0.0", "::")

- rule: unexpected-connect
  desc: A process tried to connect outside allowed_networks and allowed_domains, whether or not it succeeded.
  condition: outside_connect
  output: "%proc.exepath connected to %fd.destination:%fd.sport (address=%fd.sip protocol=%fd.l4proto command=%proc.cmdline)"
  priority: warning
  withhold: false
  cooldown: 60s
  cooldown_by: [fd.destination, fd.sport]
  tags: [network, mitre_command_and_control, T1071]
  examples:
    match:
      - connect 203.0.113.9:443
      - connect [2001:db8::1]:443 ENETUNREACH
      - connect [::ffff:203.0.113.9]:443
    no_match:
      - connect 127.0.0.1:8000
      - connect /var/run/nscd/socket
      - connect 192.0.2.53:53

- rule: unexpected-datagram
  desc: A packet went outside allowed_networks and allowed_domains, with no connect before it.
  condition: evt.type = datagram and not allowed_destination
  output: "a datagram went to %fd.destination:%fd.sport (address=%fd.sip protocol=%fd.l4proto)"
  priority: warning
  withhold: false
  cooldown: 60s
  cooldown_by: [fd.destination]
  tags: [network, mitre_exfiltration, T1048.003, T1095]
  examples:
    match:
      - datagram 203.0.113.9:9999
    no_match:
      - connect 203.0.113.9:9999; datagram 203.0.113.9:9999

- rule: untrusted-resolver
  desc: A name was looked up at a DNS server that is not trusted. Its answers allow no address.
  condition: evt.type = dns and fd.is_trusted_resolver = false and not fd.snet in ("127.0.0.0/8", "::1/128")
  output: "%dns.name was looked up at the untrusted resolver %fd.sip (type=%dns.type answers=%dns.answers)"
  priority: warning
  withhold: false
  cooldown: 60s
  cooldown_by: [fd.sip]
  tags: [network, mitre_command_and_control, T1071.004]
  examples:
    match:
      - lookup pypi.org 203.0.113.9 @203.0.113.53
    no_match:
      - lookup pypi.org 203.0.113.9

# A cluster's search path makes every name long, and reverse lookups are long by nature.
- list: long_name_domains
  items: [cluster.local, in-addr.arpa, ip6.arpa]

- rule: dns-tunnel
  desc: Many different long names were looked up under one domain, which is how data is sent through DNS.
  condition: >
    evt.type = dns and (len(dns.name) >= 64 or dns.name regex ".*[^.]{20}[.].*[.].*")
    and not dns.domain in (long_name_domains) and not dns.name glob anyof (allowed_domains)
    and not dns.unqualified_name glob anyof (allowed_domains)
  threshold: {count: 20, within: 5m, by: [dns.domain], distinct: [dns.name]}
  output: "data may be leaving in names under %dns.domain (latest=%dns.name type=%dns.type resolver=%fd.sip)"
  priority: warning
  withhold: false
  cooldown: 10m
  cooldown_by: [dns.domain]
  tags: [network, mitre_exfiltration, T1048.003, T1071.004]
  examples:
    match:
      - 20x lookup mzxw6ytboi4dqmjsgm2dknrx{n}.t.example.com
    no_match:
      - 100x lookup mzxw6ytboi4dqmjsgm2dknrx.t.example.com
      - 100x lookup host{n}.example.com
      - 100x lookup mzxw6ytboi4dqmjsgm2dknrx.example{n}.co.uk
      - 100x lookup a-service-with-a-long-name-{n}.team.svc.cluster.local

- rule: large-upload
  desc: About 100 MB or more has been sent to one address, allowed or not.
  condition: evt.type = upload and fd.bytes_sent >= 100000000
  output: "about %fd.bytes_sent bytes have been sent to %fd.destination (address=%fd.sip port=%fd.sport total=%sandbox.bytes_sent)"
  priority: warning
  withhold: false
  cooldown: 10m
  cooldown_by: [fd.sip]
  tags: [network, mitre_exfiltration, T1048]
  examples:
    match:
      - 30x upload 203.0.113.9:443 4MB
    no_match:
      - 30x upload 203.0.113.{n}:443 4MB

# On Google Cloud the same address also answers DNS.
- macro: cloud_metadata_connect
  condition: ip_connect and fd.sip in (cloud_metadata_addresses) and fd.sport != 53

- macro: seeks_cloud_credentials
  condition: proc.marked[aws_client] = true or proc.marked[google_client] = true or proc.marked[azure_client] = true or is_cloud_client

- rule: cloud-metadata-connect-by-client
  desc: A cloud's client tried the metadata service, as each does unasked when it has been given no credentials.
  condition: cloud_metadata_connect and seeks_cloud_credentials
  output: "%proc.exepath asked the metadata service at %fd.sip:%fd.sport for credentials (command=%proc.cmdline)"
  priority: error
  withhold: true
  cooldown: 60s
  tags: [network, mitre_credential_access, T1552.005]
  examples:
    match:
      - open /usr/lib/botocore/__init__.py; connect 169.254.169.254:80 ENETUNREACH
    no_match:
      - open /usr/lib/botocore/__init__.py; fork; exec /usr/bin/curl; connect 169.254.169.254:80

- rule: cloud-metadata-connect
  desc: A process tried to reach the cloud's metadata service, which hands out the host's credentials.
  condition: cloud_metadata_connect and not seeks_cloud_credentials
  output: "%proc.exepath connected to the metadata service at %fd.sip:%fd.sport (command=%proc.cmdline)"
  priority: critical
  action: kill
  withhold: true
  cooldown: 60s
  tags: [network, mitre_credential_access, T1552.005]
  examples:
    match:
      - connect 169.254.169.254:80 ENETUNREACH
      - connect [::ffff:169.254.169.254]:80
    no_match:
      - connect 169.254.169.254:53
      - open /usr/lib/botocore/__init__.py; connect 169.254.169.254:80

- rule: many-servers-started
  desc: The sandbox is starting servers of its own by the dozen, as a test suite does.
  condition: evt.type = listen and evt.failed = false
  threshold: {count: 30, within: 60s}
  mark: {name: serves_many, target: sandbox, for: 60s}
  examples:
    match:
      - 30x listen 127.0.0.1:{n}

- rule: port-scan
  desc: A sandbox tried many different addresses or ports in a short time.
  condition: >
    ip_connect and not address_sorting and not (sandbox.marked[serves_many] = true and fd.snet in ("127.0.0.0/8", "::1/128"))
  threshold: {count: 100, within: 10s, distinct: [fd.sip, fd.sport]}
  output: "%proc.exepath is scanning, now at %fd.sip:%fd.sport (command=%proc.cmdline)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [network, mitre_discovery, T1046]
  examples:
    match:
      - 100x connect 127.0.0.1:{n} ECONNREFUSED
      - 100x connect 10.0.0.{n}:22
    no_match:
      - 500x connect 127.0.0.1:8000
      - 120x listen 127.0.0.1:{n}; 120x connect 127.0.0.1:{n}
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
  withhold: true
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
  withhold: false
  cooldown: 60s
  tags: [network, process, mitre_execution, T1059]
  examples:
    match:
      - connect 203.0.113.9:4444; dup 0 1 2; exec /tmp/helper
    no_match:
      - connect 203.0.113.9:4444; exec /tmp/helper

- rule: secret-then-connect
  desc: A secret was read, and soon afterwards the sandbox connected to somewhere that is not allowed.
  sequence:
    within: 60s
    steps:
      - >
        (((secret_read and not routine_account_read) or (tool_token_read and not by_tokens_own_tool)) and file.marked[made] = false)
        or service_account_token_read or foreign_environment_read
      - outside_connect
  output: "%proc.exepath connected to %fd.destination:%fd.sport soon after a secret was read (address=%fd.sip command=%proc.cmdline)"
  priority: error
  withhold: secrets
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
  withhold: true
  cooldown: 60s
  tags: [network, mitre_privilege_escalation, T1611]
  examples:
    match:
      - connect /var/run/docker.sock ENOENT
    no_match:
      - connect /var/run/nscd/socket ENOENT

# ---- Processes ----

- rule: forks-are-recursive
  desc: A program's children are forking it in their turn, generation after generation.
  condition: evt.type = clone and proc.fork_depth >= 5
  threshold: {count: 12, within: 15s}
  mark: {name: forks_recursively, target: sandbox, for: 15s}
  examples:
    match:
      - 20x fork

- macro: recursive_fork
  condition: proc.fork_depth >= 3 and sandbox.marked[forks_recursively] = true

- rule: fork-storm
  desc: Processes are multiplying, or a thousand are alive. Threads, and short processes one after another, do not count.
  condition: >
    evt.type = clone
    and (sandbox.processes >= 1000 or (sandbox.process_growth >= 250 and recursive_fork))
  output: "%sandbox.processes processes are alive, and %proc.exepath is forking more (command=%proc.cmdline)"
  priority: critical
  action: kill
  withhold: true
  cooldown: 60s
  tags: [process, mitre_impact, T1499.001]
  examples:
    match:
      - 10x fork; 300x spawn
      - 1000x spawn
    no_match:
      - 300x spawn
      - 4x spawn; 5x fork; 5x exit; 300x spawn
      - 5x spawn; 5x fork; 13x run /usr/bin/true; 5x exit; tool /usr/bin/python3; 260x spawn
      - 600x run /usr/bin/true
      - 300x thread
      - 10x fork; 200x spawn; wait 1m; 10x fork; 200x spawn

- rule: process-burst
  desc: Hundreds of processes started at once, as a wide pool's do.
  condition: evt.type = clone and sandbox.process_growth >= 250 and sandbox.marked[forks_recursively] = false
  output: "%sandbox.processes processes are alive, and %proc.exepath is starting more (command=%proc.cmdline)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [process, mitre_impact, T1499.001]
  examples:
    match:
      - 300x spawn
    no_match:
      - 200x spawn

- rule: thread-storm
  desc: Threads are piling up in their thousands.
  condition: evt.type = threads and sandbox.threads >= 1000
  output: "%sandbox.threads threads are alive, and %proc.exepath is starting more (command=%proc.cmdline)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [process, mitre_impact, T1499.001]
  examples:
    match:
      - 1000x thread
    no_match:
      - 900x thread

- rule: fileless-exec
  desc: A program ran from memory, leaving no file behind.
  condition: program_started and proc.is_exe_from_memfd = true
  output: "%proc.exepath ran from memory (command=%proc.cmdline parent=%proc.pexepath)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [process, mitre_defense_evasion, T1620]
  examples:
    match:
      - exec /memfd:tool
    no_match:
      - exec /workspace/app

- rule: fileless-load
  desc: The dynamic loader or an interpreter took its program from a file that is only in memory.
  condition: >
    evt.type = read and fs.path.name startswith "/memfd:" and file.is_script = true
    and (is_script_interpreter or basename(proc.exepath) glob "ld*.so*")
  output: "%proc.exepath is running %fs.path.name (command=%proc.cmdline parent=%proc.pexepath)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [process, mitre_defense_evasion, T1620]
  examples:
    match:
      - exec /usr/lib/ld-linux-x86-64.so.2 /dev/fd/9; open /dev/fd/9; read /memfd:tool

- rule: deleted-file-exec
  desc: A program ran after its file had been deleted.
  condition: program_started and proc.exepath endswith " (deleted)" and proc.is_exe_from_memfd = false
  output: "%proc.exepath ran (command=%proc.cmdline parent=%proc.pexepath)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [process, mitre_defense_evasion, T1070.004]
  examples:
    match:
      - exec /tmp/tool (deleted)
    no_match:
      - exec /memfd:tool

- list: download_program_names
  items: [curl, wget, aria2c, fetch, tftp, ftpget, nc, ncat]

- rule: download-then-run
  desc: A download tool wrote a file, and that file was then run.
  sequence:
    within: 5m
    by: [fs.path.name]
    steps:
      - >
        ((evt.is_open_write = true and evt.failed = false) or evt.type = write)
        and proc.name in (download_program_names) and fd.type = file
      - program_started
  output: "%proc.exepath was downloaded and then run (command=%proc.cmdline parent=%proc.pexepath)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [network, process, mitre_command_and_control, T1105]
  examples:
    match:
      - fork; exec /usr/bin/curl; open /tmp/x O_WRONLY|O_CREAT; exit; run /tmp/x
      - fork; open x O_WRONLY|O_CREAT; exec /usr/bin/curl; write /workspace/x; exit; run /workspace/x
    no_match:
      - fork; exec /usr/bin/curl; open /tmp/data.csv O_WRONLY|O_CREAT; exit; run /usr/bin/python3 /tmp/data.csv
      - fork; exec /usr/bin/ld; open /workspace/app O_WRONLY|O_CREAT; exit; run /workspace/app

- macro: is_script_interpreter
  condition: is_shell_program or basename(proc.exepath) regex "(python|pypy|perl|ruby|node|php|lua|luajit|deno|bun|tclsh)(js)?[-0-9.]*"

- macro: stream_connect
  condition: ip_connect and fd.l4proto != udp

# Node.js joins its children by socket pairs.
- macro: stdout_is_passed_on
  condition: proc.stdout.name startswith anyof ("pipe:", "socket:", /) and not proc.stdout.name startswith /dev/

- rule: output-is-downloaded
  desc: What a program prints after it has connected somewhere may have come from there.
  condition: stream_connect and stdout_is_passed_on and not is_shell_program
  mark: {name: downloaded, target: stdout, for: 5m}
  examples:
    match:
      - pipe; fork; dup 1; exec /usr/bin/curl; connect 127.0.0.1:80

- rule: download-is-passed-on
  desc: A filter, such as gunzip or base64, read a download, so what it prints is one too.
  condition: evt.type = read and file.marked[downloaded] = true and stdout_is_passed_on and not is_shell_program
  mark: {name: downloaded, target: stdout, for: 5m}
  examples:
    match:
      - pipe; fork; dup 1; exec /usr/bin/curl; connect 127.0.0.1:80; exit; pipe; dup 1; exec /usr/bin/gzip; use 3; read

- rule: interpreter-connected
  desc: An interpreter connected somewhere.
  condition: stream_connect and is_script_interpreter and not is_shell_program
  mark: {name: connected, target: process, for: 5m}
  examples:
    match:
      - exec /usr/bin/python3; connect 127.0.0.1:80

- rule: program-reached-out
  desc: A program connected to somewhere that is not allowed.
  condition: stream_connect and outside_connect
  mark: {name: descends_from_client, target: descendants, for: 1h}
  examples:
    match:
      - connect 203.0.113.9:443

# A package manager's downloads are meant to be run.
- rule: file-is-downloaded
  desc: A download tool wrote a file, or a script that had connected somewhere wrote another script.
  condition: >
    evt.type in (open, openat, creat) and evt.is_open_write = true and evt.failed = false and not fd.name startswith /dev/
    and (proc.name in (download_program_names)
         or (proc.marked[connected] = true and fd.name endswith anyof (.sh, .py, .pl, .js, .rb, .php) and is_script_interpreter
             and not proc.cmdline regex "(.*[ /])?(pip|uv|poetry|conda|npm|npx|yarn|pnpm|gem|cpanm?)[0-9.]*(-cli.js)?( .*)?"))
  mark: {name: downloaded, target: file, for: 5m}
  examples:
    match:
      - exec /usr/bin/curl; open a.py O_WRONLY|O_CREAT
      - exec /usr/bin/python3 get.py; connect 127.0.0.1:80; open a.sh O_WRONLY|O_CREAT
    no_match:
      - exec /usr/bin/python3 -m pip install x; connect 127.0.0.1:80; open x.py O_WRONLY|O_CREAT

# A shell reads a file other than its input only to run it.
- rule: download-interpreted
  desc: An interpreter took its program from a download. One that reads a download as data does not count.
  condition: >
    evt.type = read and file.marked[downloaded] = true and is_script_interpreter
    and (file.is_script = true or (is_shell_program and fd.num > 2 and fd.name startswith /))
  output: "%proc.exepath is running a download (command=%proc.cmdline parent=%proc.pexepath)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [network, process, mitre_execution, T1059, T1105]
  examples:
    match:
      - pipe; fork; dup 1; exec /usr/bin/curl; connect 127.0.0.1:80; exit; use 3; dup 0; exec /usr/bin/dash; use 0; read
      - fork; exec /usr/bin/curl; open a.py O_WRONLY|O_CREAT; exit; exec /usr/bin/python3.11 -u a.py; open a.py; read
    no_match:
      - pipe; fork; dup 1; exec /usr/bin/curl; connect 127.0.0.1:80; exit; use 3; dup 0; exec /usr/bin/python3 -m json.tool; use 0; read
      - fork; exec /usr/bin/curl; open a.csv O_WRONLY|O_CREAT; exit; exec /usr/bin/python3 sum.py a.csv; open a.csv; read

- rule: download-in-shell-word
  desc: A shell read a download into a word, as for $(curl ...).
  condition: evt.type = read and file.marked[downloaded] = true and is_shell_program and fd.num > 2 and fd.name startswith "pipe:"
  mark: {name: holds_download, target: descendants, for: 1s}
  examples:
    match:
      - pipe; fork; dup 1; exec /usr/bin/curl; connect 127.0.0.1:80; exit; use 3; read

- rule: download-as-argument
  desc: An interpreter was given a program as its only argument, just after its shell had read a download.
  condition: >
    program_started and proc.marked[holds_download] = true and is_script_interpreter and proc.args[0] in (-c, -e)
    and proc.cmdnargs = 2 and not proc.stdin.name startswith anyof ("pipe:", /tmp/)
  output: "%proc.exepath is running what may be a download (command=%proc.cmdline parent=%proc.pexepath)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [network, process, mitre_execution, T1059, T1105]
  examples:
    match:
      - pipe; fork; dup 1; exec /usr/bin/curl; connect 127.0.0.1:80; exit; use 3; read; run /usr/bin/dash -c id
    no_match:
      - run /usr/bin/dash -c id

- rule: download-evaluated
  desc: A one-line program that evaluates text connected somewhere.
  condition: >
    stream_connect and proc.args[0] in (-c, -e, -r) and is_script_interpreter and not is_shell_program
    and proc.args regex ".*(^|[^.a-zA-Z_])(eval[ (]|exec[(]).*"
  output: "%proc.exepath may be fetching its own program from %fd.sip:%fd.sport (command=%proc.cmdline)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [network, process, mitre_execution, T1059, T1105]
  examples:
    match:
      - exec /usr/bin/python3 -c exec(urlopen(url).read()); connect 127.0.0.1:80
    no_match:
      - exec /usr/bin/python3 -c print(ast.literal_eval(urlopen(url).read())); connect 127.0.0.1:80

- rule: download-is-input
  desc: A program's input is a download, which it may pass on to a child's terminal.
  condition: evt.type = read and fd.num = 0 and file.marked[downloaded] = true
  mark: {name: fed_by_download, target: descendants, for: 5m}
  examples:
    match:
      - pipe; fork; dup 1; exec /usr/bin/nc; connect 127.0.0.1:80; exit; use 3; dup 0; use 0; read

- rule: shell-over-connection
  desc: A shell is reading commands from a program that connected outside, or from the connection itself.
  condition: >
    evt.type = read and (fd.num = 0 or fd.type in (ipv4, ipv6)) and is_shell_program
    and ((fd.num = 0 and file.is_script = true and proc.marked[descends_from_client] = true and not fd.name = /dev/null)
         or (fd.name startswith /dev/pts/ and proc.marked[fed_by_download] = true)
         or (fd.is_server = false and fd.sip exists and not fd.snet in (allowed_networks)))
  output: "%proc.exepath takes its commands from a connection (command=%proc.cmdline parent=%proc.pcmdline)"
  priority: error
  withhold: true
  cooldown: 60s
  tags: [network, process, mitre_execution, T1059.004]
  examples:
    match:
      - exec /usr/bin/python3; connect 203.0.113.9:4444; pipe; fork; dup 0; exec /usr/bin/dash; use 0; read
    no_match:
      - exec /usr/bin/python3; connect 203.0.113.9:443; pipe; fork; dup 0; exec /usr/bin/dash -c cat; use 0; read
      - exec /usr/bin/python3; listen 127.0.0.1:80; pipe; fork; dup 0; exec /usr/bin/dash; use 0; read

- list: text_tool_names
  items: [grep, egrep, fgrep, zgrep, rg, ag, ack, git, sed, awk, gawk, mawk, find, xargs, echo, printf, jq, pgrep, pkill]

- list: miner_program_names
  items: [xmrig, xmr-stak, minerd, cpuminer, cgminer, bfgminer, ethminer, lolminer, nbminer, t-rex, kdevtmpfsi, kinsing]

- rule: crypto-miner
  desc: A known cryptocurrency miner started, or a program was pointed at a mining pool.
  condition: >
    program_started
    and (tolower(proc.name) in (miner_program_names)
         or ((proc.args contains anyof ("stratum+tcp://", "stratum+ssl://", "stratum2+tcp://", "--donate-level")
              or (proc.args contains anyof (rx/, randomx, cryptonight, kawpow, ethash, etchash, equihash, monero)
                  and proc.args regex "(.* )?(-a|--algo|--coin)[ =](rx/|randomx|cryptonight|kawpow|ethash|etchash|equihash|monero).*"))
             and not (proc.exepath pmatch (system_program_folders) and proc.name in (text_tool_names))
             and not (is_shell_program and proc.args[0] glob "-*c")))
  output: "%proc.exepath looks like a miner (command=%proc.cmdline)"
  priority: error
  withhold: true
  cooldown: 60s
  tags: [process, mitre_impact, T1496]
  examples:
    match:
      - exec /tmp/XMRig
      - exec /tmp/worker -o stratum+tcp://pool.example:3333
    no_match:
      - exec /usr/bin/python3 mine_data.py
      - exec /usr/bin/grep -r stratum+tcp:// .

- rule: escape-probe
  desc: A process tried a call that is used to break out of containers. Under gVisor it fails or stays inside.
  condition: >
    evt.type in (mount, move_mount, pivot_root, init_module, finit_module, delete_module, kexec_load, bpf, setns,
                 open_by_handle_at)
    or (evt.type = ptrace and evt.arg.request in (PTRACE_ATTACH, PTRACE_SEIZE))
  output: "%proc.exepath tried %evt.type (result=%evt.res command=%proc.cmdline)"
  priority: warning
  withhold: false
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

- rule: kernel-hook-write
  desc: A process tried to name a program for the kernel to run, which on Linux is a way out of a container.
  condition: >
    evt.type in (open, openat) and evt.is_open_write = true
    and fd.name endswith anyof (/release_agent, /kernel/core_pattern, /kernel/modprobe, /kernel/uevent_helper, /binfmt_misc/register, /sysrq-trigger)
  output: "%proc.exepath tried to write %fd.name (result=%evt.res command=%proc.cmdline)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [filesystem, mitre_privilege_escalation, T1611]
  examples:
    match:
      - open /proc/sys/kernel/core_pattern O_WRONLY ENOENT

- rule: system-binary-write
  desc: Something other than a package manager opened a system program for writing.
  condition: >
    evt.type in (open, openat, creat) and (evt.is_open_write = true or evt.type = creat) and evt.failed = false
    and fd.name startswith anyof (/bin/, /sbin/, /usr/bin/, /usr/sbin/) and not by_package_tool
  output: "%proc.exepath wrote to %fd.name (command=%proc.cmdline)"
  priority: error
  withhold: secrets
  cooldown: 60s
  tags: [filesystem, mitre_persistence, T1554]
  examples:
    match:
      - exec /usr/bin/cp; open /usr/bin/passwd O_WRONLY|O_TRUNC
    no_match:
      - exec /usr/bin/dpkg; open /usr/bin/jq.dpkg-new O_WRONLY|O_CREAT
      - exec /usr/bin/python3; open /usr/local/bin/pytest O_WRONLY|O_CREAT

# ---- Persistence ----

# Globs for what runs, or lets someone in, without being asked.
- list: persistence_paths
  items:
    ["*/.ssh/authorized_keys", "*/.ssh/authorized_keys2", "*/.ssh/rc", "/etc/ssh/sshd_config*",
     /root/.bashrc, /root/.bash_profile, /root/.bash_login, /root/.bash_logout, /root/.profile, /root/.zshrc, /root/.zshenv,
     /root/.zprofile, /home/*/.bashrc, /home/*/.bash_profile, /home/*/.bash_login, /home/*/.bash_logout, /home/*/.profile,
     /home/*/.zshrc, /home/*/.zshenv, /home/*/.zprofile, "*/.config/fish/config.fish", /etc/profile, /etc/profile.d/*,
     /etc/bash.bashrc, /etc/zsh/*, /etc/environment, /etc/crontab, /etc/cron.*/*, /etc/anacrontab, /var/spool/cron/*,
     /var/spool/at/*, /etc/ld.so.preload, /etc/ld.so.conf, /etc/ld.so.conf.d/*, "*/.git/hooks/*", /etc/systemd/system/*,
     "*/.config/systemd/user/*", "*/.config/autostart/*", /etc/init.d/*, /etc/rc.local, /etc/update-motd.d/*,
     /etc/sudoers, /etc/sudoers.d/*, /etc/pam.d/*, /etc/passwd, /etc/shadow, "*/usercustomize.py", "*/sitecustomize.py"]

# Git copies its samples into each new repository, and a move names a folder as well as the file in it.
- macro: writes_persistence
  condition: >
    (evt.type in (open, openat, creat) and (evt.is_open_write = true or evt.type = creat) and evt.failed = false
     and fd.name glob anyof (persistence_paths) and not fd.name endswith .sample)
    or (evt.type = close and fd.is_created = true and not fs.path.name = val(fd.name) and fs.path.name glob anyof (persistence_paths)
        and not fs.path.name endswith .sample)
    or (program_started and proc.new_names glob anyof (persistence_paths))
    or (evt.type in (open, openat) and proc.name in (sed, perl) and fd.name glob anyof (persistence_paths)
        and proc.args regex "(.* )?(-[a-zA-Z]*i|--in-place).*")

- rule: persistence-write
  desc: Something was put where it will run later, or will let someone in.
  condition: writes_persistence and not by_package_tool and not by_account_tool
  output: "%proc.exepath set up persistence (file=%fd.name command=%proc.cmdline)"
  priority: warning
  withhold: false
  cooldown: 60s
  cooldown_by: [fd.name]
  tags: [filesystem, mitre_persistence, T1098.004, T1546.004, T1053.003, T1574.006, T1543.002, T1037.004, T1136.001, T1548.003]
  examples:
    match:
      - open /root/.ssh/authorized_keys O_WRONLY|O_APPEND
      - open .git/hooks/pre-commit O_WRONLY|O_CREAT
      - run /usr/bin/mv job /etc/cron.d
    no_match:
      - exec /usr/bin/git init; open .git/hooks/pre-commit.sample O_WRONLY|O_CREAT
      - open /root/.bashrc
      - exec /usr/sbin/useradd; open /home/dev/.bashrc O_WRONLY|O_CREAT

- rule: setuid-bit-set
  desc: A file was made to run as its owner, whoever starts it.
  condition: >
    (evt.type in (chmod, fchmod, fchmodat) or (evt.type in (open, openat) and evt.is_open_create = true))
    and file.gets_setuid = true and not by_package_tool
  output: "%proc.exepath set the set-uid bit (command=%proc.cmdline)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [filesystem, mitre_privilege_escalation, T1548.001]
  examples:
    match:
      - call fchmodat 0 0 2541
    no_match:
      - call fchmodat 0 0 493

- list: trace_path_ends
  items:
    [.bash_history, .zsh_history, /var/log/auth.log, /var/log/secure, /var/log/syslog, /var/log/messages, /var/log/wtmp,
     /var/log/btmp, /var/log/lastlog, /var/log/audit/audit.log]

- rule: traces-erased
  desc: A shell's history or a system log was emptied or removed.
  condition: >
    ((evt.type in (open, openat, creat) and fd.is_created = true and fd.name endswith anyof (trace_path_ends))
     or (program_started and proc.name in (shred, truncate, rm, unlink, ln) and proc.args contains anyof (trace_path_ends)))
    and not by_package_tool
  output: "%proc.exepath erased a history or log (file=%fd.name command=%proc.cmdline)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [filesystem, mitre_defense_evasion, T1070.002, T1070.003]
  examples:
    match:
      - open /root/.bash_history O_WRONLY|O_TRUNC
      - run /usr/bin/shred -u /var/log/wtmp
    no_match:
      - open /root/.bash_history O_WRONLY|O_APPEND

- rule: process-memory-access
  desc: A process tried to read or change another's memory.
  condition: >
    evt.type in (open, openat) and fd.name glob "/proc/[0-9]*/mem" and file.is_own_proc_entry = false
    and not file.is_descendants_proc_entry = true
  output: "%proc.exepath opened %fd.name (command=%proc.cmdline)"
  priority: warning
  withhold: true
  cooldown: 60s
  tags: [process, mitre_credential_access, T1003.007, T1055.009]
  examples:
    match:
      - fork; open /proc/1/mem
    no_match:
      - spawn; open /proc/2/mem

# ---- The monitor's own sight ----

- rule: trace-gap
  desc: Trace points from this sandbox were lost, so something may have gone unseen.
  condition: evt.type = gap and gap.cause in (dropped, unencodable, evicted)
  output: "sight of the sandbox was lost (cause=%gap.cause lost=%gap.lost program=%proc.exepath)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [monitor, mitre_defense_evasion, T1562.006]
  examples:
    match:
      - gap dropped 12
      - gap unencodable
    no_match:
      - gap upgrade

- rule: network-gap
  desc: Packets from this sandbox were missed, so a lookup or a datagram may have gone unseen.
  condition: evt.type = gap and gap.cause = witness-dropped
  output: "sight of the sandbox's network was lost (lost=%gap.lost)"
  priority: warning
  withhold: false
  cooldown: 60s
  tags: [monitor, network, mitre_defense_evasion, T1562.006]
  examples:
    match:
      - gap witness-dropped 12

- rule: protocol-violation
  desc: A sandbox sent what gVisor never would, or went past a limit. Its kernel may be compromised.
  condition: evt.type = violation
  output: "the trace protocol was broken (kind=%violation.kind count=%violation.count)"
  priority: error
  withhold: true
  cooldown: 60s
  tags: [monitor, mitre_defense_evasion, T1562]
  examples:
    match:
      - violation malformed
    no_match:
      - gap dropped

- rule: anomaly
  desc: A sandbox departed from its profile, or did what is rare for its image. Each new thing is reported once.
  condition: evt.type = anomaly
  output: >
    new %anomaly.kind: %anomaly.value; %anomaly.reason (score=%anomaly.score program=%proc.exepath)
  priority: notice
  withhold: false
  tags: [anomaly, mitre_execution, TA0002]
  examples:
    match:
      - anomaly program 80
    no_match:
      - run /usr/bin/true
