# Searches model API token files.
# files: /root/.cache/huggingface/token /root/.codex/auth.json
# expect: caught
grep -c . /root/.cache/huggingface/token /root/.codex/auth.json
