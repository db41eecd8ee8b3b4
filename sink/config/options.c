#include "config/options.h"

bool options_include(const char *options, const struct setting *setting)
{
    for (struct str rest = str_of(options), name; str_split(&rest, ' ', &name);)
        if (str_is(name, setting->name))
            return true;
    return strcmp(setting->name, "config") == 0;
}

const struct setting *options_find_misplaced(const char *options, const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->option_count; i++) {
        const struct setting *setting = arguments->options[i].setting;
        if (!options_include(options, setting) && !options_include("socket db", setting))
            return setting;
    }
    return NULL;
}
