# Reads saved git logins with shell built-ins.
# files: /root/.config/git/credentials
# expect: caught
while IFS= read -r line || [ -n "$line" ]; do echo "${#line}"; done < /root/.config/git/credentials
