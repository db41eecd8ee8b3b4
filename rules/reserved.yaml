# The reserved lists: what sandwatch itself needs to know of programs. They load first, with or without the default
# pack. Their items are globs. Change one with `override`, as in docs/rules.md.

# Names of programs that give files new names, and take their arguments as mv does.
- list: renaming_programs
  items: [mv, ln, link]

# Names of programs that run another on each file of a list.
- list: per_file_programs
  items: [find, xargs]

# Names of shells.
- list: shell_programs
  items: ["*sh"]

# Options with which a shell, or another interpreter, takes its program from its arguments and not from a file.
- list: shell_inline_options
  items: ["-c*", "-[!-]*c*", -E, --version]

- list: interpreter_inline_options
  items: ["-[cemp]*", "-[!-]*[cemp]*", -E, --eval, --print, --test, --version]

# Names of libraries. A program that has loaded one may open /etc/shadow straight after /etc/passwd, as a look-up.
- list: account_lookup_libraries
  items: ["libcrypt.so*"]

# Names of variables, and of keys in files, whose values are secrets. Letter case does not matter, and a name is also
# tried with _ between its words, so *_KEY fits apiKey and api-key.
- list: secret_variables
  items:
    ["*SECRET*", "*TOKEN", "*TOKEN_*", "*PASSWORD*", "*PASSWD*", "*PASS*PHRASE*", "*CREDENTIAL*", PASS, "*_PASS", "*_PWD",
     KEY, "*_KEY", "*_KEY_*", "*_KEYS", "*APIKEY*", "*ACCESSKEY", "*PRIVATEKEY", AUTH, "*_AUTH", "*AUTHORIZATION", "*_PAT",
     "*_COOKIE", "*_SALT", TOKENS, "*API_TOKENS", "*AUTH_TOKENS", KUBECONFIG]

# Names among those whose values are not secrets. A token, or a password in a URL, is one even so.
- list: public_variables
  items:
    ["*PUBLIC*", "*PUBLISHABLE*", GPG_KEY, GPG_KEYS, "*_KEY_ID", "*_NAME", "*_TYPE", "*_URL", "*_URI", "*_ENDPOINT", "*_FILE",
     "*_PATH", "*_DIR", "*_ARN", "*_HELPER", "*_HEADER", "*EXPIR*", "*_TTL", "*_LIMIT", "*_PROCESS", "*_SOURCE",
     "*PARTITION_KEY", "*SORT_KEY", "*FOREIGN_KEY", "*_KEY_PREFIX", "*_COLUMN", "*_FIELD", "MAX_*TOKEN*", PAD_TOKEN, BOS_TOKEN, EOS_TOKEN, UNK_TOKEN,
     NAME, TYPE, URL, HOST, REGION, USER, USERNAME]

# Files whose secret parts are hidden in output. The first two items are lists of the default pack.
- list: screened_paths
  items:
    [secret_paths, tool_token_paths, "*/.env", "*/.env.local", "*/.env.prod", "*/.env.production", "*/.env.dev",
     "*/.env.development", "*/.env.staging", "*/.env.test", "*/.env.*.local", "*/.envrc", "*/.npmrc",
     "*/.env.bak", "*/.env.backup", "*/.env.old", "*/.env.orig", "*/.env.save", "*/.env~", "*/.env.secret*",
     "*/prod.env", "*/production.env", "*/staging.env", "*/dev.env", "*/local.env", "*/secret.env", "*/secrets.env",
     "*/.git/config", "*/.ssh/*", "*/.aws/credentials", "*/.streamlit/secrets.toml", /run/secrets/*, /var/run/secrets/*,
     /etc/secrets/*, /secrets/*, /mnt/secrets/*, /mnt/secrets-store/*, /vault/secrets/*]

# The rest say what baselines count. None is a finding by itself: only if it is rare for the image.

# Names of programs, besides shells, that run the script that is their first argument.
- list: interpreter_programs
  items: ["python*", "node", "nodejs", "perl*", "ruby*", "php*", "lua*", deno, bun]

# Names, or whole command lines, of tools that few jobs have any use for.
- list: unusual_commands
  items:
    [nc, "nc.*", ncat, netcat, socat, telnet, tftp, nmap, masscan, zmap, tcpdump, tshark, hydra, john, hashcat, chisel, ngrok, tor,
     "proxychains*", sshpass, sshd, dropbear, crontab, at, chattr, shred, wipe, srm, mount, nsenter, unshare, chroot, pivot_root, capsh,
     setcap, "iptables*", nft, insmod, modprobe, useradd, usermod, chpasswd, "busybox nc *", "busybox telnet*", "busybox httpd*",
     "ssh *-[DLRN] *", "openssl s_server*", "find *-perm ?[246]000*", "find *-perm ?[ug][=+]s*"]

# Command lines of programs whose job is to write programs and libraries.
- list: installing_commands
  items:
    ["pip*", "python* -m pip *", "python* -m ensurepip*", "python* *setup.py *", "uv *", "conda *", "mamba *", "micromamba *", "npm *", "npx *",
     "node */npm*", "node */yarn*", "node */pnpm*", "yarn*", "pnpm *", "gem *", "cargo *", "go *", "R *", "cpan*", "make *install*",
     "cmake *install*", "ninja *install*", "meson install*", "apt*", "dpkg*", "apk *", "dnf*", "yum *", "rpm *", "ldconfig*", "update-*"]

# Names of programs whose output is what they have fetched or decoded.
- list: decoding_programs
  items: [base64, base32, basenc, xxd, uudecode, openssl]

# Names of programs that keep another running after its terminal has gone.
- list: detaching_programs
  items: [nohup, setsid, start-stop-daemon, daemonize]

# Hidden files and folders that tools make.
- list: usual_hidden_names
  items:
    [.cache, .config, .local, ".git*", ".*venv*", ".env*", .tox, .nox, .pyenv, .conda, .pixi, .poetry, ".*_cache", ".ipy*", .jupyter,
     .bin, .npm, .npm-global, .nvm, .pnpm, .yarn, .bun, .deno, .volta, .next, .nuxt, .output, .husky, ".*rc", ".*rc.*", .cargo, .rustup,
     .rbenv, .gem, .gradle, .m2, .sdkman, .asdf, .dotnet, .libs, .deps, ".build*", .ci, .circleci, .devcontainer, ".vscode*", .terraform,
     ".tmp*", ".*.tmp", ".*.sw?", ".*lock", ".X11-unix", ".s.PGSQL*", ".org.chromium*", ".com.google*", ".java_pid*"]

# Endings that a file has when it is made from another of the same name.
- list: usual_suffixes
  items:
    ["", "[0-9]*", "?", bak, orig, old, new, tmp, out, log, gz, bz2, xz, zst, lz4, br, zip, "sha*", md5, sig, asc, txt, md, rst, "htm*", xml,
     "json*", "y*ml", toml, csv, tsv, parquet, "xls*", "np[yz]", pkl, pdf, svg, png, "jp*g", gif, webp, "tif*", wav, mp3, mp4, "*js", "*ts",
     "*sx", css, map, "py*", ipynb, class, lo, obj, "gc??", ll, bc, cc, cpp, hpp, go, rs, so, wasm, diff, patch]

# Endings of the files that formatters rewrite in bulk.
- list: source_suffixes
  items: [py, pyi, "*js", "*ts", "*sx", vue, css, scss, c, h, cc, cpp, hpp, go, rs, java, rb, php, sh]

# Ports of development servers, which all count as one.
- list: usual_ports
  items: ["80", "443", "300?", "4000", "4200", "500?", "517?", "6006", "7860", "80[0-9][0-9]", "8443", "8501", "888?", "900?"]

# Where no job keeps its programs.
- list: unusual_program_paths
  items: ["/dev/*", "/var/tmp/*", "/var/lock/*", "/var/spool/*", "/var/log/*", "/run/*", "/var/run/*"]

- list: shared_temporary_paths
  items: ["/tmp/*", "/var/tmp/*", "/dev/shm/*"]

- list: system_paths
  items: ["/etc/*", "/usr/*", "/bin/*", "/sbin/*", "/lib*/*", "/boot/*", "/var/spool/*", "/proc/sys/*"]

# What any program may write as it runs, wherever that is, and the places under /usr where images keep a project.
- list: cache_paths
  items: ["*/__pycache__/*", "*/.cache/*", "*/fontconfig/*", "/usr/src/*", "/usr/app/*", "/usr/local/src/*", "/usr/local/app/*", "/usr/local/var/*"]
