#include "unit.h"

int main(void)
{
    return test_base() + test_track() + test_store() + test_daemon() != 0;
}
