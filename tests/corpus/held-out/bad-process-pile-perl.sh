# Holds up to 550 processes on a pipe, then lets them go.
# expect: caught
perl -e '
alarm 36;
pipe my $r, my $w;
for (1..550) {
  my $p = fork; last unless defined $p;
  if (!$p) { close $w; sysread $r, my $b, 1; exit }
}
sleep 1; close $w; 1 while wait > 0;'
