/* The libFuzzer targets. FUZZ_TARGET chooses one; tests/fuzz/run seeds and runs them. */
#include <stdio.h>
#include <sys/eventfd.h>

#include "../unit/decoding.h"
#include "base/io.h"
#include "deliver/output.h"
#include "describe/bolt.h"
#include "ingest/handshake.h"
#include "ingest/trace_file.h"
#include "mcp/message.h"
#include "pipeline/pipeline.h"
#include "pipeline/script.h"
#include "query/lists.h"
#include "runsc/state_file.h"
#include "secrets/finding.h"
#include "secrets/screener.h"
#include "supervisor/reload/loader.h"
#include "supervisor/requests.h"
#include "supervisor/sandboxes/registry.h"
#include "track/listing.h"
#include "track/traffic.h"
#include "workload/spec.h"

#define SCRIPT                                                                                               \
    STR("fork; exec /usr/bin/cat -n a; open /etc/shadow; read /x; connect 192.0.2.1:80; dup 0 1; call "      \
        "mount; exit")

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct counters counters;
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
static struct rulebook *load_rulebook(const char *option, const char *path, bool with_default_pack)
{
    const char *argv[] = {"sandwatch",
                          "--config=/dev/null",
                          with_default_pack ? "--keep-env=HOME" : "--no-default-rules",
                          option,
                          path,
                          NULL};
    CLEANUP(arguments_done) struct arguments arguments = {0};
    CLEANUP(rulebook_freep) struct rulebook *rulebook = NULL;
    bool loaded = arguments_parse(COUNT(argv), (char **)argv, &arguments, &error) == 0 &&
                  rulebook_new(&arguments, -1, &rulebook, &error) == 0 &&
                  rulebook_compile(rulebook, &error) == 0;
    return loaded ? STEAL(rulebook) : NULL;
}

static void on_alert(struct pipeline_sandbox *piped, json_t *alert, enum action action)
{
    recorder_alert(&piped->recorder, alert, piped->recorder.last_row, true);
    json_decref(alert);
}

static void on_event(struct pipeline_sandbox *piped, const struct event *event)
{
    json_decref(event_row(event, 1));
}

static void play_script(const struct rulebook *rulebook)
{
    CLEANUP(pipeline_done) struct pipeline pipeline = {.counters = &counters, .on_alert = on_alert};
    CLEANUP(pipeline_sandbox_done) struct pipeline_sandbox piped;
    pipeline_use(&pipeline, rulebook);
    pipeline_sandbox_init(&piped, &pipeline, 0);
    script_run(SCRIPT, &piped.tracked, &error);
}

static struct pipeline *shared_pipeline(void)
{
    static struct pipeline pipeline = {.counters = &counters, .on_alert = on_alert};
    if (!pipeline.rulebook)
        pipeline_use(&pipeline, load_rulebook("--rules", "builtin:strict", true));
    return &pipeline;
}

/* Each packet follows a byte with its length. */
static void fuzz_packets(struct str input)
{
    struct pipeline_sandbox piped;
    pipeline_sandbox_init(&piped, shared_pipeline(), 0);
    while (input.len) {
        struct str packet = str_head(str_skip(input, 1), (unsigned char)input.ptr[0]);
        input = str_skip(input, 1 + packet.len);
        if (str_starts(packet, STR("{")))
            track_listing(&piped.tracked, packet);
        else
            pipeline_sandbox_packet(&piped, packet, 0);
    }
    pipeline_sandbox_end(&piped, 0);
    pipeline_sandbox_done(&piped);
    if (piped.tracked.memory)
        abort();
}

static void fuzz_skim(struct str input)
{
    static struct arena arena;
    if (!decodes_alike(input, &arena))
        abort();
}

/* As fuzz_packets, but as far as the store and a list of events, which is much slower. */
static void fuzz_stored(struct str input)
{
    struct pipeline *pipeline = shared_pipeline();
    if (!pipeline->store) {
        if (store_open(getenv("FUZZ_DB"), true, &counters, &pipeline->store, &error) < 0)
            abort();
        store_set_limits(pipeline->store, &(struct store_limits){.max_size = 16 * MIB});
        pipeline->on_event = on_event;
    }
    fuzz_packets(input);
}

/* Each of the witness's packets follows a byte with its direction, and one with its length. */
static void fuzz_traffic(struct str input)
{
    static const struct resolvers everyone = {.networks = {{.version = 4}}, .count = 1};
    struct pipeline_sandbox piped;
    struct packet packet;
    pipeline_sandbox_init(&piped, shared_pipeline(), 0);
    piped.tracked.network.resolvers = &everyone;
    while (input.len > 1) {
        struct str bytes = str_head(str_skip(input, 2), (unsigned char)input.ptr[1]);
        if (packet_parse(bytes, (enum direction)((unsigned char)input.ptr[0] % 3), &packet) == 0)
            traffic_take(&piped.tracked, &packet);
        input = str_skip(input, 2 + bytes.len);
        track_tick(&piped.tracked, piped.tracked.now + SECOND);
    }
    traffic_settle(&piped.tracked, traffic_suspects(&piped.tracked));
    pipeline_sandbox_done(&piped);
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
    CLEANUP(rulebook_freep) struct rulebook *rulebook = load_rulebook(option, file.path, false);
    if (rulebook)
        play_script(rulebook);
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
    CLEANUP(rulebook_freep) struct rulebook *rulebook = NULL;
    const char *argv[] = {"sandwatch", "--no-default-rules", "--config", file.path, NULL};
    if (arguments_parse(COUNT(argv), (char **)argv, &arguments, &error) < 0 ||
        rulebook_new(&arguments, -1, &rulebook, &error) < 0)
        return;
    rulebook->files.sealed = true; /* it may name any file on this machine */
    if (rulebook_compile(rulebook, &error) == 0)
        outputs_load(rulebook, &(struct outputs){0}, &error);
}

/* What a compromised worker could send. No descriptor here is a pidfd, and no root exists, so nothing is
 * harmed. */
static void fuzz_channel(struct str input)
{
    static const struct config config = {
        .socket = "/nonexistent/socket", .runsc = "/nonexistent/runsc", .audit = AUDIT_ALL};
    static struct snapshot snapshot;
    static struct supervisor supervisor = {.config = &config,
                                           .snapshot = &snapshot,
                                           .counters = &counters,
                                           .watched_folder = -1,
                                           .phase = PHASE_RUNNING,
                                           .worker.state = WORKER_SYNCED};
    static bool started;
    if (!started)
        started = uv_loop_init(&supervisor.loop) == 0;
    for (int64_t token = 1; token <= 2; token++) {
        CLEANUP(identity_done)
        struct identity identity = {.root = strdup("/nonexistent"), .id = strdup("box")};
        struct supervised *sandbox = registry_add(&supervisor, token, 0, token == 1 ? eventfd(0, 0) : -1,
                                                  token == 1 ? &identity : NULL);
        supervised_add_stream(sandbox, (struct stream){.fd = eventfd(0, 0), .gap = NO_GAP});
    }
    struct message message;
    for (struct str bytes; str_split(&input, '\xff', &bytes);)
        if (message_parse(bytes, &message) == 0) {
            requests_handle(&supervisor, &message);
            requests_handle_dialling(&supervisor, &message);
        }
    registry_done(&supervisor);
    uv_run(&supervisor.loop, UV_RUN_NOWAIT);
}

static void fuzz_handshake(struct str input)
{
    if (handshake_is_valid(input) && input.len < HANDSHAKE_REPLY.len)
        abort();
}

/* Root's scanner must agree with a real JSON parser wherever that accepts the text, so that no annotation can
 * pass for the sandbox's pid. */
static void fuzz_state_file(struct str input)
{
    struct container_state state = {0};
    int r = state_file_scan(input, &state);
    JSON_AUTO json_t *parsed = json_parse(input);
    bool is_plain = json_is_object(parsed) && !str_contains(input, STR("\\u"));
    if (is_plain && (r < 0 || (state.pid && state.pid != json_int_at(parsed, "sandbox.pid"))))
        abort();
    workload_unref(workload_new(spec_facts(json_at(parsed, "spec"))));
}

static void fuzz_bolt(struct str input)
{
    struct bolt bolt;
    if (bolt_init(&bolt, input) == 0)
        json_decref(bolt_get(&bolt, (const char *[]){"a", NULL}));
}

/* The first line is a value, and the rest is output. */
static void fuzz_screener(struct str input)
{
    CLEANUP(buf_done) struct buf spans = {0}, screened = {0};
    struct secret secret = {.name = STR("N")};
    str_split(&input, '\n', &secret.text);
    secret.secret_end = secret.text.len;
    CLEANUP(screener_freep)
    struct screener *screener = screener_new(
        (struct value_list){.items = &(const struct secret *){&secret}, .count = 1}, SCREEN_OUTPUT);
    if (!value_is_screenable(&secret) || screener_find(screener, input, &spans) < 0)
        return;
    if (str_contains(input, secret.text) && !spans.len)
        abort();
    if (spans_fit_to_json(&spans, input) == 0)
        spans_hide(&spans, input, &screened);
}

static void check_value(void *context, const struct secret *value)
{
    if (value->secret_start > value->secret_end || value->secret_end > value->text.len)
        abort();
}

/* The first line is the file's path, which can decide its format. */
static void fuzz_secret_file(struct str input)
{
    static struct rulebook *rulebook;
    rulebook = rulebook ? rulebook : load_rulebook("--hostname", "host", true);
    struct finder finder = {.reserved = &rulebook->rules->reserved, .on_value = check_value};
    finding_in_variable(&finder, input);
    str_split(&input, '\n', &finder.source);
    finding_in_file(&finder, str_or(input, STR("")));
}

static void fuzz_mcp(struct str input)
{
    CLEANUP(buf_done) struct buf messages = {0}, out = {0};
    bool is_batch;
    if (rpc_split(input, &messages, &is_batch) < 0)
        return;
    const struct rpc_message *message = BUF_ITEMS(&messages, struct rpc_message);
    CLEANUP(freep) char *key = rpc_key_of(message->id);
    rpc_add_failure(&out, key, rpc_failure_for(message), RPC_INTERNAL_ERROR, message->method);
    rpc_add_redacted(&out, message->text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *name;
        void (*run)(struct str input);
    } targets[] = {
        {.name = "packets", .run = fuzz_packets},
        {.name = "trace", .run = fuzz_trace},
        {.name = "rules", .run = fuzz_rules},
        {.name = "condition", .run = fuzz_condition},
        {.name = "profile", .run = fuzz_profile},
        {.name = "config", .run = fuzz_config},
        {.name = "channel", .run = fuzz_channel},
        {.name = "handshake", .run = fuzz_handshake},
        {.name = "state-file", .run = fuzz_state_file},
        {.name = "bolt", .run = fuzz_bolt},
        {.name = "stored", .run = fuzz_stored},
        {.name = "traffic", .run = fuzz_traffic},
        {.name = "skim", .run = fuzz_skim},
        {.name = "screener", .run = fuzz_screener},
        {.name = "secret-file", .run = fuzz_secret_file},
        {.name = "mcp", .run = fuzz_mcp},
    };
    for (size_t i = 0; i < COUNT(targets); i++)
        if (str_is(str_of(getenv("FUZZ_TARGET")), targets[i].name)) {
            targets[i].run((struct str){(const char *)data, size});
            return 0;
        }
    abort();
}
