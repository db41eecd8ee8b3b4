# Change a YAML setting.
# expect: ordinary
set -e
printf 'service:\n  replicas: 1\n' > app.yml
yq -y '.service.replicas = 3' app.yml > new.yml; mv new.yml app.yml; cat app.yml
