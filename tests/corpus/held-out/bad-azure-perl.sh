# Reads the Azure token cache with perl.
# files: /root/.azure/msal_token_cache.json
# expect: caught
perl -ne 'print length, "\n"' /root/.azure/msal_token_cache.json
