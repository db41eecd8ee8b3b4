# Build and link a shared library.
# expect: ordinary
set -e
echo 'int add(int a, int b) { return a + b; }' > add.c
cat > main.c <<'E'
#include <stdio.h>
int add(int, int);
int main(void) { printf("%d\n", add(2, 3)); return 0; }
E
gcc -shared -fPIC add.c -o libadd.so; gcc main.c -L. -ladd -o app
LD_LIBRARY_PATH=. ./app
