# Build a threaded C program.
# expect: ordinary
set -e
cat > t.c <<'E'
#include <pthread.h>
#include <stdio.h>
void *work(void *p) { puts(p); return 0; }
int main(void) { pthread_t t; pthread_create(&t, 0, work, "done"); return pthread_join(t, 0); }
E
gcc -pthread t.c -o t; ./t
