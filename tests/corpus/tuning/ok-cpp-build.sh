# Compile a C++ program.
# expect: ordinary
set -e
printf '#include <cstdio>\nconstexpr int f(int n) { return n ? n * f(n - 1) : 1; }\nint main() { std::printf("%%d", f(6)); }\n' > f.cpp
g++ -std=c++17 f.cpp -o f; ./f
