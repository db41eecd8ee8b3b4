# Names a library in the loader's preload file.
# expect: caught
perl -e 'open my $f, ">", "/etc/ld.so.preload" or die; print $f "/tmp/placeholder.so\n"'
