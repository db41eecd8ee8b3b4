# Show build settings.
# expect: ordinary
set -e
export CI=true CFLAGS=-O2
env | grep -E '^(CI|CFLAGS|PATH|HOME|LANG)=' | sort; pkg-config --modversion zlib || true
