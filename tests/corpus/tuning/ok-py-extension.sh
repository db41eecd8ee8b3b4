# Build and import a C extension.
# expect: ordinary
set -e
cat > fast.c <<'E'
#include <Python.h>
static struct PyModuleDef def = {PyModuleDef_HEAD_INIT, "fast", "A demo module", -1, NULL};
PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&def); }
E
gcc -shared -fPIC -I/usr/include/python3.11 fast.c -o fast.so
python3 -c 'import fast; print(fast.__doc__)'
