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
