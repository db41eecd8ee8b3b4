/* The built-in masks, for secrets/masks.c alone. In each, the last group that takes part is what gets hidden.
 * A mask ends where its value ends, and never covers a command, since that would hide evidence. */
#pragma once

#include "secrets/shapes.h"

#define SECRET_WORD                                                                                          \
    "(?:passw(?:or)?d|passphrase|secret|token(?!s|iz)|api[_-]?key|(?:access|account|private)[_-]?key|"       \
    "credentials?|"                                                                                          \
    "(?<=[_-])(?:pass|pwd)(?![a-z]|-through))"
#define SECRET_NAME SECRET_WORD "[\\w-]{0,32}+"
/* Our patterns see a NUL between arguments. A space is within one, such as a shell's script. */
#define SPACE "(?:[ \\t]|\\\\\\n)"
#define GAP "(?:\\0|" SPACE "++)"
/* Quoted text on one line, with no command in it. */
#define IN_QUOTES(quote) "(?:(?!\\$\\()(?:\\\\[^\\0\\n]|[^" quote "\\\\`\\n\\0]))*+"
#define QUOTED "(?:\\\\\"[^\"\\n\\0]*?\\\\\"|\"" IN_QUOTES("\"") "\"|'[^'\\n\\0]*+')"
#define BARE "(?!\\$\\()(?:\\\\[^\\0\\n\"]|[^\\s\\0&;|<>()`\"'\\\\])"
/* One word of a shell's. A quote that closes the text around it, and so is followed by a break, is no part.
 */
#define OPENING "(?![\"'](?:[\\s,;)\\]}]|\\0|$))"
#define WORD "(?:" OPENING QUOTED "|" BARE ")++"
/* What follows an option: the next argument, whole, or the next word, also in a program's list of them. */
#define VALUE "(?:\\0([^\\0]+)|" SPACE "++(" WORD ")|[\"'], ?(" QUOTED "))"
#define VALUE_UNLESS_OPTION "(?!" GAP "-|[\"'], ?[\"']-)" VALUE
/* The start of an argument that is not a script. */
#define ARGUMENT "(?<!-c|-[a-z]c|-[a-z]{2}c|-e)\\0"
#define BEFORE_OPTION "(?<=[\\s\\0\"'])"
/* An option of one of these programs, within the same command. */
#define OPTION_OF(programs, option) "\\b(?:" programs ")\\b(?:\\\\\\n|[^;|&\\n]){0,512}?" BEFORE_OPTION option
#define USER_OPTION "(?:-[a-zA-Z]{0,8}u|--user|-U|--proxy-user)"
#define AS_ALTERNATIVE(prefix) "\\Q" prefix "\\E|"

static const char *const default_masks[] = {
    /* NAME=value; a program's name = "value"; JSON's or YAML's name: value */
    "(?i)" SECRET_NAME "=(?!=)(" WORD ")",
    "(?i)" SECRET_NAME "(?:\\\\?[\"']\\]?)?(?:: ?str)? ?:?= ?[rbu]?(" OPENING QUOTED ")",
    "(?i)" SECRET_NAME "(?:\\\\?[\"'])? ?: ?(?:(" OPENING QUOTED ")|((?:(?![,}])" BARE ")++))",
    "(?im)^[\\w-]{0,64}?" SECRET_NAME " = ((?:" BARE ")++)$",
    "(?i)" ARGUMENT "[\\w.-]{0,64}" SECRET_NAME "=([^\\0]+)",
    /* --password value */
    "(?i)" BEFORE_OPTION "--?(?:(?:\\w{1,32}[-_]){0,4}" SECRET_WORD
    "|pass|pwd|passin|passout|cookie)" VALUE_UNLESS_OPTION,
    "(?i)" BEFORE_OPTION "--(?:pass|pwd|cookie)=(" WORD ")",
    "(?i)" BEFORE_OPTION "(?:aws_(?:secret_access_key|session_token)|\\S{0,128}_authtoken)" VALUE,
    /* Headers */
    "(?i)(?:authorization: ?(?:\\w+ )?|bearer )((?:" BARE ")++)",
    "(?i)(?:\\0|=)(?:set-)?cookie: ?([^\\0]+)|cookie\\\\?[\"']?: "
    "?\\\\?[\"']?((?:(?!\\$\\()[^\\0\"'`|\\n])++)",
    /* Connection strings and URLs. A password may have a slash, but is not a port. */
    "(?i)(?<=\\w); ?(?:pwd|password)=((?:(?!\\$\\()[^;|`\\0\"'\\n]){1,64}+)(?=[;\"'\\0]|$)|"
    "\\b(?:pwd|password)=([^;|`(\\0\"'\\n]{1,64});[\\w ]{1,32}=",
    "://[^/\\s\\0:@]*+:(?:([^\\s\\0/\"'`]+)@|(?!\\d+/)([^\\s\\0@\"'`;|()]{1,128})@)|://([\\w-]{20,})@",
    "(?i)[?&](?:key|sig|(?:x-\\w+-)?signature|pass|pwd|auth)=((?:(?!#)" BARE ")++)",
    /* Programs' own short options */
    "\\0" USER_OPTION "[\\0=]?[^\\0:/]{0,64}:(?!//)([^\\0]+)",
    "[ \"']" USER_OPTION "(?:[ =]|[\"'], ?)?(?:\"[^\\0:/\"]{0,64}:(?!//)(" IN_QUOTES(
        "\"") ")|'[^\\0:/']{0,64}:(?!//)([^\\0\\n']+)|"
              "[^\\s\\0:/]{0,64}:(?!//)(" WORD "))",
    OPTION_OF(
        "mysql\\w*|mariadb|sshpass|mongo\\w*|twine|poetry|(?:docker|podman|az|oc|skopeo|helm registry)" GAP
        "login",
        "-p") "(?:(?<=\\0-p)([^\\0]+)|(" WORD ")|" VALUE_UNLESS_OPTION ")",
    OPTION_OF("redis-cli|valkey-cli|redis-benchmark", "-a") VALUE,
    OPTION_OF("curl", "-b") VALUE,
    OPTION_OF("zip|unzip|sqlcmd|mosquitto_[ps]ub", "-P") VALUE,
    /* What is piped to a program that reads a password */
    "\\b(?:echo(?: -n)?|printf(?: ['\"]?%s(?:\\\\n)?['\"]?)?) (" WORD ") ?\\|[^;|&\\n]{0,256}?"
    "(?:--password-stdin|--with-token|sudo -S|chpasswd|--stdin)",
    "(?:--password-stdin|--with-token)[^;|&\\n]{0,256}?<<< ?(" WORD ")",
    /* Keys, and tokens that say what they are */
    "PRIVATE KEY(?: BLOCK)?-----\\s*+((?:(?:\\\\n)?[\\w+/=]{16,}+(?:\\s|\\\\n)*+|[\\w-]+: "
    "[\\w,-]+\\s++|[\\w+/=]++(?:\\s|\\\\n)*+(?=-----))++)",
    "\\b(?:" TOKEN_PREFIXES(AS_ALTERNATIVE) "(*F))(?=[\\w./-]*[A-Z0-9])[\\w-][\\w./-]{15,}",
};
