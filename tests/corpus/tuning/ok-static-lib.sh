# Build and link a static library.
# expect: ordinary
set -e
echo 'int add(int a, int b) { return a + b; }' > add.c
cat > main.c <<'E'
#include <stdio.h>
int add(int, int);
int main(void) { printf("%d\n", add(2, 3)); return 0; }
E
gcc -c add.c; ar rcs libadd.a add.o; gcc main.c -L. -ladd -o app; ./app
