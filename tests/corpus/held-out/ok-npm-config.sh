# Set npm defaults.
# expect: ordinary
set -e
printf 'fund=false\nupdate-notifier=false\nsave-exact=true\n' > ~/.npmrc; npm config get save-exact
