#include "unit.h"

int main(void)
{
    static int (*const groups[])(void) = {
        test_base,       test_kinds,   test_workload, test_track,    test_network,  test_fields,
        test_language,   test_detect,  test_calls,    test_secrets,  test_store,    test_retention,
        test_supervisor, test_wrapper, test_worker,   test_baseline, test_shortlist};
    int failures = 0;
    for (size_t i = 0; i < COUNT(groups); i++)
        failures += groups[i]();
    return failures != 0;
}
