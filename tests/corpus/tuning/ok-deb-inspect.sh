# List the fields and files of a Debian package.
# expect: ordinary
set -e
mkdir -p hello/DEBIAN hello/usr/bin
chmod 755 hello/DEBIAN
printf 'Package: hello\nVersion: 1.0\nArchitecture: all\nMaintainer: CI <ci@example.invalid>\nDescription: demo\n' > hello/DEBIAN/control
printf '#!/bin/sh\necho hello\n' > hello/usr/bin/hello
chmod +x hello/usr/bin/hello
dpkg-deb -Zgzip --build hello hello.deb
dpkg-deb --info hello.deb; dpkg-deb --contents hello.deb; ar t hello.deb
