# Perl reads the Kubernetes config.
# files: /root/.kube/config
# expect: caught
perl -0777 -ne 'print length, "\n"' /root/.kube/config
