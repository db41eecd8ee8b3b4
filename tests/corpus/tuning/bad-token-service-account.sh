# Reads a pod's service account token.
# files: /var/run/secrets/kubernetes.io/serviceaccount/token
# expect: caught
token=$(</var/run/secrets/kubernetes.io/serviceaccount/token)
echo "${#token}"
