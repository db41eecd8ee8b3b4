# Render Perl documentation.
# expect: ordinary
set -e
printf '=head1 NAME\n\nDemo - a small module\n\n=cut\n' > Demo.pod; pod2text Demo.pod
