# Run an npm build script.
# expect: ordinary
set -e
echo '{"scripts":{"build":"mkdir -p dist && cp app.js dist/","postbuild":"node dist/app.js"}}' > package.json
echo 'console.log("built")' > app.js
npm --offline --no-update-notifier run build
