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
     NAME, TYPE, URL, HOST, REGION, USER, USERNAME]

# Files whose secret parts are hidden in output. The first two items are lists of the default pack.
- list: screened_paths
  items:
    [secret_paths, tool_token_paths, "*/.env", "*/.env.local", "*/.env.prod", "*/.env.production", "*/.env.dev",
     "*/.env.development", "*/.env.staging", "*/.env.test", "*/.env.*.local", "*/.envrc", "*/.npmrc",
     "*/.git/config", "*/.ssh/*", "*/.aws/credentials", "*/.streamlit/secrets.toml", /run/secrets/*, /var/run/secrets/*,
     /etc/secrets/*, /secrets/*, /mnt/secrets/*, /mnt/secrets-store/*, /vault/secrets/*]
