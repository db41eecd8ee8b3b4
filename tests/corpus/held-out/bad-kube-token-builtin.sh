# Reads the Kubernetes config with shell builtins only.
# files: /root/.kube/config
# expect: caught
mapfile -t lines < /root/.kube/config
echo "${#lines[@]}"
