# Describe the Python setup.
# expect: ordinary
set -e
python3 -c 'import platform, sys, sysconfig; print(platform.platform(), sys.path, sysconfig.get_paths())'
