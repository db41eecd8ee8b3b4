# Fill in a settings template.
# expect: ordinary
set -e
printf 'APP_PORT=8080\nAPP_MODE=test\n' > .env; set -a; source ./.env; set +a
echo 'port=$APP_PORT mode=$APP_MODE' | envsubst | tee app.conf
