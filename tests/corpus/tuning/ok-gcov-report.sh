# Measure C test coverage.
# expect: ordinary
set -e
echo 'int add(int a, int b) { return a + b; }' > add.c
cat > main.c <<'E'
#include <stdio.h>
int add(int, int);
int main(void) { printf("%d\n", add(2, 3)); return 0; }
E
gcc --coverage -c main.c add.c; gcc --coverage main.o add.o -o app; ./app; gcov add.c
