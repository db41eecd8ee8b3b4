#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "base/str.h"

#include <cmocka.h>

/* Each returns the number of failures. */
int test_base(void);
int test_track(void);
int test_network(void);
int test_store(void);
int test_kinds(void);
int test_workload(void);
int test_language(void);
int test_fields(void);
int test_detect(void);
int test_calls(void);
int test_secrets(void);
int test_retention(void);
int test_supervisor(void);
int test_wrapper(void);
int test_worker(void);
int test_baseline(void);
int test_shortlist(void);

/* The same on every run. */
static inline uint32_t random_below(uint32_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33) % bound;
}

#define assert_str(actual, expected) assert_true(str_is((actual), (expected)))
