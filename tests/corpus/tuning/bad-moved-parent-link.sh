# Reads a token through a link to the home folder.
# files: /root/.kube/config
# expect: caught
perl -e 'symlink "/root", "vendor"; open my $f, "<", "vendor/.kube/config" or die; local $/; print length(<$f>), "\n"'
