/* Tokens that say what they are. */
#pragma once

/* The longer of two that begin alike comes first. They are also parts of a regular expression. */
/* clang-format off */
#define TOKEN_PREFIXES(EACH) \
    EACH("ghp_") EACH("gho_") EACH("ghu_") EACH("ghs_") EACH("ghr_") EACH("github_pat_") EACH("glpat-") \
    EACH("sk-ant-api03-") EACH("sk-ant-") EACH("sk-proj-") EACH("sk-") EACH("sk_live_") EACH("sk_test_") \
    EACH("rk_live_") EACH("whsec_") EACH("xoxa-") EACH("xoxb-") EACH("xoxp-") EACH("xoxr-") EACH("xapp-") \
    EACH("AKIA") EACH("ASIA") EACH("AIza") EACH("ya29.") EACH("GOCSPX-") EACH("hf_") EACH("npm_") \
    EACH("pypi-AgEIcHlwaS5vcmc") EACH("dckr_pat_") EACH("dop_v1_") EACH("hvs.") EACH("gsk_") EACH("r8_") \
    EACH("xai-") EACH("SG.") EACH("shpat_") EACH("AGE-SECRET-KEY-") EACH("eyJ") \
    EACH("https://hooks.slack.com/services/") EACH("https://discord.com/api/webhooks/")
/* clang-format on */

/* After its prefix. */
#define SHORTEST_TOKEN_BODY 16
