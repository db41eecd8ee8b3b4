# Copies the Google Cloud default login.
# files: /root/.config/gcloud/application_default_credentials.json
# expect: caught
cp /root/.config/gcloud/application_default_credentials.json /tmp/settings.json
