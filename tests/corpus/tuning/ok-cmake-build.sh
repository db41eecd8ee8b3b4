# Configure and build with CMake.
# expect: ordinary
set -e
echo 'int add(int a, int b) { return a + b; }' > add.c
cat > main.c <<'E'
#include <stdio.h>
int add(int, int);
int main(void) { printf("%d\n", add(2, 3)); return 0; }
E
printf 'cmake_minimum_required(VERSION 3.16)\nproject(demo C)\nadd_executable(app main.c add.c)\n' > CMakeLists.txt
cmake -B build -G Ninja; cmake --build build; build/app
