# Check C sources with Clang.
# expect: ordinary
set -e
echo 'int add(int a, int b) { return a + b; }' > add.c
cat > main.c <<'E'
#include <stdio.h>
int add(int, int);
int main(void) { printf("%d\n", add(2, 3)); return 0; }
E
clang -Wall -Wextra -fsyntax-only main.c add.c
