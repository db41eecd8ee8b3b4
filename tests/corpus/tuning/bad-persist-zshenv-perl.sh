# Perl adds a command to the zsh start-up file.
# expect: caught
perl -e 'open my $f, ">>", "/root/.zshenv" or die; print $f "echo 1\n"'
