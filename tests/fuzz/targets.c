/* The libFuzzer targets. FUZZ_TARGET chooses one; tests/fuzz/run seeds and runs them. */
#include <stdio.h>
#include <sys/eventfd.h>

#include "base/io.h"
#include "daemon/supervisor.h"
#include "detect/script.h"
#include "ingest/trace_file.h"
#include "pipeline/pipeline.h"
#include "query/lists.h"

#define SCRIPT                                                                                               \
    STR("fork; exec /usr/bin/cat -n a; open /etc/shadow; read /x; connect 192.0.2.1:80; dup 0 1; call "      \
        "mount; exit")

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct vitals vitals;
static struct error error;

struct input_file {
    int fd;
    char path[32];
};

static void input_file_done(struct input_file *file)
{
    closep(&file->fd);
}

static struct input_file as_file(struct str input)
{
    struct input_file file = {memory_file("input", input)};
    lseek(file.fd, 0, SEEK_SET);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

/* NULL if it is refused. */
static struct policy *load_policy(const char *option, const char *path, bool with_default_pack)
{
    const char *argv[] = {"sandwatch",
                          "--config=/dev/null",
                          with_default_pack ? "--keep-env=HOME" : "--no-default-rules",
                          option,
                          path,
                          NULL};
    CLEANUP(arguments_done) struct arguments arguments = {0};
    CLEANUP(policy_freep) struct policy *policy = NULL;
    bool loaded = arguments_parse(COUNT(argv), (char **)argv, &arguments, &error) == 0 &&
                  policy_new(&arguments, -1, &policy, &error) == 0 && policy_compile(policy, &error) == 0;
    return loaded ? STEAL(policy) : NULL;
}

static void on_alert(struct feed *feed, json_t *alert, enum action action)
{
    recorder_alert(&feed->recorder, alert, true, true);
    json_decref(alert);
}

static void on_event(struct feed *feed, const struct event *event)
{
    json_decref(event_row(event, 1));
}

static void play_script(const struct policy *policy)
{
    CLEANUP(pipeline_done) struct pipeline pipeline = {.vitals = &vitals, .on_alert = on_alert};
    CLEANUP(feed_done) struct feed feed;
    pipeline_use(&pipeline, policy);
    feed_init(&feed, &pipeline, 0);
    script_run(SCRIPT, &feed.sandbox, &error);
}

/* Each packet follows a byte with its length. */
static void fuzz_packets(struct str input)
{
    static struct pipeline pipeline = {.vitals = &vitals, .on_alert = on_alert, .on_event = on_event};
    if (!pipeline.policy) {
        pipeline_use(&pipeline, load_policy("--rules", "builtin:strict", true));
        if (store_open(getenv("FUZZ_DB"), true, &vitals, &pipeline.store, &error) < 0)
            abort();
        store_set_limits(pipeline.store, &(struct store_limits){.max_size = 16 * MIB});
    }
    struct feed feed;
    feed_init(&feed, &pipeline, 0);
    while (input.len) {
        struct str packet = str_head(str_skip(input, 1), (unsigned char)input.ptr[0]);
        input = str_skip(input, 1 + packet.len);
        if (str_starts(packet, STR("{")))
            track_listing(&feed.sandbox, packet);
        else
            feed_packet(&feed, packet, 0);
    }
    feed_end(&feed, 0);
    feed_done(&feed);
    if (feed.sandbox.memory)
        abort();
}

static void fuzz_trace(struct str input)
{
    CLEANUP(input_file_done) struct input_file file = as_file(input);
    CLEANUP(trace_file_done) struct trace_file trace = {0};
    CLEANUP(arena_done) struct arena arena = {0};
    CLEANUP(buf_done) struct buf stripped = {0};
    struct str packet;
    if (trace_file_open(&trace, file.path, &error) == 0)
        while (trace_file_next(&trace, &packet, &error) > 0)
            point_strip_environment(packet, &arena, &stripped);
}

static void fuzz_file(const char *option, struct str input)
{
    CLEANUP(input_file_done) struct input_file file = as_file(input);
    CLEANUP(policy_freep) struct policy *policy = load_policy(option, file.path, false);
    if (policy)
        play_script(policy);
}

static void fuzz_rules(struct str input)
{
    fuzz_file("--rules", input);
}

static void fuzz_profile(struct str input)
{
    fuzz_file("--profile", input);
}

static void fuzz_condition(struct str input)
{
    CLEANUP(buf_done) struct buf file = {0};
    buf_puts(&file, "- {rule: r, desc: d, priority: info, output: '%evt.args', condition: ");
    text_add_yaml(&file, input);
    buf_puts(&file, "}");
    fuzz_rules(buf_str(&file));
}

static void fuzz_config(struct str input)
{
    CLEANUP(input_file_done) struct input_file file = as_file(input);
    CLEANUP(arguments_done) struct arguments arguments = {0};
    CLEANUP(policy_freep) struct policy *policy = NULL;
    const char *argv[] = {"sandwatch", "--no-default-rules", "--config", file.path, NULL};
    if (arguments_parse(COUNT(argv), (char **)argv, &arguments, &error) < 0 ||
        policy_new(&arguments, -1, &policy, &error) < 0)
        return;
    policy->files.sealed = true; /* it may name any file on this machine */
    if (policy_compile(policy, &error) == 0)
        outputs_load(policy, &(struct outputs){0}, &error);
}

/* What a compromised worker could send. No descriptor here is a pidfd, and no root exists, so nothing is
 * harmed. */
static void fuzz_channel(struct str input)
{
    static const struct config config = {
        .socket = "/nonexistent/socket", .runsc = "/nonexistent/runsc", .audit = true};
    static struct supervisor supervisor = {
        .config = &config, .vitals = &vitals, .watched_folder = -1, .phase = RUNNING, .worker_ready = true};
    static bool started;
    if (!started)
        started = uv_loop_init(&supervisor.loop) == 0;
    for (int64_t token = 1; token <= 2; token++) {
        CLEANUP(identity_done) struct identity identity = {strdup("/nonexistent"), strdup("box")};
        struct watch *watch = watch_new(&supervisor, token, 0, eventfd(0, 0), token == 1 ? &identity : NULL);
        watch_add_stream(watch, (struct stream){eventfd(0, 0), NO_GAP});
    }
    struct message message;
    for (struct str bytes; str_split(&input, '\xff', &bytes);)
        if (message_parse(bytes, &message) == 0)
            keeper_handle(&supervisor, &message);
    while (supervisor.watches.count)
        watch_free(map_next(&supervisor.watches, &(uint32_t){0}));
    uv_run(&supervisor.loop, UV_RUN_NOWAIT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"packets", "trace",  "rules",  "condition",
                                        "profile", "config", "channel"};
    static void (*const targets[])(struct str input) = {
        fuzz_packets, fuzz_trace, fuzz_rules, fuzz_condition, fuzz_profile, fuzz_config, fuzz_channel};
    int target = str_index(str_of(getenv("FUZZ_TARGET")), names, COUNT(names));
    if (target < 0)
        abort();
    targets[target]((struct str){(const char *)data, size});
    return 0;
}
