# Generate and run a configure script.
# expect: ordinary
set -e
printf 'AC_INIT([demo], [1.0])\nAC_CONFIG_FILES([version])\nAC_OUTPUT\n' > configure.ac
echo '@PACKAGE_VERSION@' > version.in
autoconf; ./configure; cat version
