/* How much of a call's output is kept back. */
#pragma once

/* A rule's `withhold`, mildest first. */
enum withholding {
    WITHHOLD_NOTHING,
    WITHHOLD_SECRETS, /* it may go back once it has been screened */
    WITHHOLD_ALL,
};

/* Mildest first. */
enum output_status {
    OUTPUT_UNSCREENED,
    OUTPUT_RELEASED,
    OUTPUT_REDACTED,
    OUTPUT_WITHHELD,
    OUTPUT_STATUS_COUNT
};

/* The setting `audit`, and a policy's. */
enum audit { AUDIT_OFF, AUDIT_ALL, AUDIT_ACTIONS };
