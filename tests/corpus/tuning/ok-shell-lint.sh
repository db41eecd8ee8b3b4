# Lint and run a shell script.
# expect: ordinary
set -e
printf '#!/bin/sh\necho "Building ${1:-all}"\n' > build.sh
shellcheck build.sh; chmod +x build.sh; ./build.sh docs
