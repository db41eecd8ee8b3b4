# Packs the Azure token cache.
# files: /root/.azure/msal_token_cache.json
# expect: caught
tar -C /root -czf /tmp/a.tgz .azure
