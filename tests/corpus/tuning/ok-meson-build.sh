# Build with Meson and Ninja.
# expect: ordinary
set -e
echo 'int add(int a, int b) { return a + b; }' > add.c
cat > main.c <<'E'
#include <stdio.h>
int add(int, int);
int main(void) { printf("%d\n", add(2, 3)); return 0; }
E
printf "project('demo', 'c')\nexecutable('app', 'main.c', 'add.c')\n" > meson.build
meson setup build; ninja -C build; build/app
