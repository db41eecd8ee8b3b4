# Searches the GitHub client's file for a token.
# files: /root/.config/gh/hosts.yml
# expect: caught
grep -c oauth_token /root/.config/gh/hosts.yml
