# Doubles its processes nine times, to 512.
# expect: caught
timeout -s KILL 7 perl -e 'for (1..9) { defined(fork) or last } sleep 4; 1 while wait > 0'
