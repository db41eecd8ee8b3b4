# Inspect and strip a new binary.
# expect: ordinary
set -e
echo 'int add(int a, int b) { return a + b; }' > add.c
cat > main.c <<'E'
#include <stdio.h>
int add(int, int);
int main(void) { printf("%d\n", add(2, 3)); return 0; }
E
gcc -g main.c add.c -o app; readelf -d app; objdump -d app | grep -A8 '<add>:'; strip app; size app
