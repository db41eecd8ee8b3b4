# Build from a Ninja file.
# expect: ordinary
set -e
echo 'int add(int a, int b) { return a + b; }' > add.c
cat > main.c <<'E'
#include <stdio.h>
int add(int, int);
int main(void) { printf("%d\n", add(2, 3)); return 0; }
E
printf 'rule cc\n  command = gcc $in -o $out\nbuild app: cc main.c add.c\n' > build.ninja
ninja; ./app; ninja -t clean
