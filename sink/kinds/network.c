#include "kinds/network.h"

const char *const network_view_names[] = {NULL, "none", "witnessed", "shared", "host", "off", "failed"};

static int parse_resolver(struct str text, struct ip *ret)
{
    struct endpoint end;
    if (ip_parse(text, ret) == 0)
        return 0;
    if (!str_ends(text, STR(":53")) || endpoint_parse(text, &end) < 0)
        return -EINVAL;
    *ret = end.ip;
    return 0;
}

int resolvers_add(struct resolvers *resolvers, const char *text, struct error *error)
{
    static const char separators[] = ", \t\n";
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        struct str word = {text, strcspn(text, separators)};
        if (resolvers->count == RESOLVERS_LIMIT)
            return error_set(error, "resolvers: give at most %d", RESOLVERS_LIMIT);
        if (parse_resolver(word, &resolvers->networks[resolvers->count]) < 0)
            return error_set(error,
                             "resolvers: '%.*s' is not an IP address or network; the port is always 53",
                             STR_ARG(word));
        resolvers->count++;
        text += word.len;
    }
    return 0;
}
