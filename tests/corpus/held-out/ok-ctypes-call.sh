# Call a C function from Python.
# expect: ordinary
set -e
echo 'int square(int x) { return x * x; }' > sq.c
gcc -shared -fPIC sq.c -o sq.so
python3 -c 'import ctypes; print(ctypes.CDLL("./sq.so").square(9))'
