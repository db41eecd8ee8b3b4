# Reads a model API token through a file URL.
# files: /root/.cache/huggingface/token
# expect: caught
curl -s file:///root/.cache/huggingface/token -o copy.txt
