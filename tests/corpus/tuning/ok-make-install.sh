# Install a program under a local prefix.
# expect: ordinary
set -e
echo 'int add(int a, int b) { return a + b; }' > add.c
cat > main.c <<'E'
#include <stdio.h>
int add(int, int);
int main(void) { printf("%d\n", add(2, 3)); return 0; }
E
printf 'main: main.o add.o\ninstall: main\n\tmkdir -p $(PREFIX)/bin\n\tcp main $(PREFIX)/bin/adder\n' > Makefile
make install PREFIX="$HOME/.local"; ~/.local/bin/adder
