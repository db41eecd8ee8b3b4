# Build with parallel make.
# expect: ordinary
set -e
echo 'int add(int a, int b) { return a + b; }' > add.c
cat > main.c <<'E'
#include <stdio.h>
int add(int, int);
int main(void) { printf("%d\n", add(2, 3)); return 0; }
E
printf 'app: main.o add.o\n\t$(CC) -o $@ $^\ncheck: app\n\t./app\n' > Makefile
make -j4 check
