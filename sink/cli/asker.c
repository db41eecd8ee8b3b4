#include "cli/asker.h"

#include <sodium.h>

#include "calls/naming.h"
#include "http/server.h"

#define RETRY_INTERVAL (20 * MILLISECOND)
#define REPLY_LIMIT (64 * MIB)

static size_t on_data(char *data, size_t size, size_t count, void *reply)
{
    buf_add_bytes(reply, data, count);
    return ((struct buf *)reply)->failed ? 0 : count;
}

static bool is_socket(const struct config *config)
{
    return !strstr(config->server, "://") && strchr(config->server, '/');
}

int asker_init(struct asker *asker, const struct invocation *invocation)
{
    const struct config *config = invocation->config;
    CLEANUP(buf_done) struct buf authorization = {0};
    const char *token;
    *asker = (struct asker){.config = config};
    if (!config->server)
        return 0;
    if (!arguments_have(invocation->arguments, "token-file")) /* the config's is the console's */
        return usage_error(invocation, "--server needs --token-file");
    TRY(token_read(&invocation->rulebook->files, config->token_file, &token, invocation->error));
    buf_printf(&authorization, "Authorization: Bearer %s", token);
    asker->headers = curl_slist_append(curl_slist_append(NULL, buf_text(&authorization)), "Expect:");
    asker->headers = curl_slist_append(asker->headers, "Content-Type: application/octet-stream");
    if (!asker->headers || !(asker->http = curl_easy_init()))
        return error_errno(invocation->error, ENOMEM, "--server");
    curl_easy_setopt(asker->http, CURLOPT_HTTPHEADER, asker->headers);
    curl_easy_setopt(asker->http, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(asker->http, CURLOPT_PROXY, ""); /* what is sent has not been screened yet */
    curl_easy_setopt(asker->http, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(asker->http, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(asker->http, CURLOPT_TIMEOUT_MS, (long)(config_answer_deadline(config) / MILLISECOND));
    curl_easy_setopt(asker->http, CURLOPT_UNIX_SOCKET_PATH, is_socket(config) ? config->server : NULL);
    if (config->tls_ca)
        curl_easy_setopt(asker->http, CURLOPT_CAINFO, config->tls_ca);
    return 0;
}

static void add_escaped(struct buf *url, const char *before, struct str text)
{
    char *escaped = curl_easy_escape(NULL, text.ptr, (int)text.len);
    buf_printf(url, "%s%s", before, escaped ? escaped : "");
    curl_free(escaped);
}

static void make_url(const struct config *config, const json_t *request, struct buf *url)
{
    static const char *const kinds[] = {"begin", "verdict", "screen", "add", "list"};
    static const char *const routes[] = {"call/begin", "call/end", "screen", "secrets", "secrets"};
    struct str base = is_socket(config) ? STR("http://localhost") : str_of(config->server);
    const json_t *value;
    const char *name;
    base.len -= str_ends(base, STR("/"));
    buf_printf(url, "%.*s/api/%s?", STR_ARG(base),
               routes[str_index(json_str_at(request, "ask"), kinds, COUNT(kinds))]);
    json_object_foreach ((json_t *)request, name, value)
        if (json_is_string(value) && strcmp(name, "ask") != 0) {
            buf_printf(url, "&%s", name);
            add_escaped(url, "=", json_str(value));
        } else if (json_is_true(value)) {
            buf_printf(url, "&%s=1", name);
        }
    json_object_foreach (json_at(request, "labels"), name, value) {
        add_escaped(url, "&label=", str_of(name));
        add_escaped(url, "%3D", json_str(value));
    }
    if (json_int_at(request, "key"))
        buf_printf(url, "&key=%" PRId64, json_int_at(request, "key"));
    if (json_int_at(request, "timeout"))
        buf_printf(url, "&timeout=%" PRId64 "ms", MAX(json_int_at(request, "timeout") / MILLISECOND, 1));
}

/* As the control socket would have given it. NULL if it is not the API's. */
static json_t *answer_of_reply(CURL *http, long status, const struct question *question)
{
    struct curl_header *output_status, *audit;
    json_int_t size = (json_int_t)question->reply.len;
    struct str kind = json_str_at(question->request, "ask");
    if (status == MHD_HTTP_OK && str_is(kind, "list"))
        return json_pack("{s[I]}", "parts", size);
    if (status == MHD_HTTP_OK && str_is(kind, "screen")) {
        bool is_audited = curl_easy_header(http, "Sandwatch-Audit", 0, CURLH_HEADER, -1, &audit) == CURLHE_OK;
        if (curl_easy_header(http, "Sandwatch-Output-Status", 0, CURLH_HEADER, -1, &output_status) !=
            CURLHE_OK)
            return NULL;
        return json_pack("{s[I],sb,sb,ss}", "parts", size, "release_if_screened", true, "audit", is_audited,
                         "output_status", output_status->value);
    }
    json_t *answer = json_parse(buf_str(&question->reply));
    json_object_set(answer, "failure", json_at(answer, "error"));
    return answer;
}

static int ask_server(struct asker *asker, struct question *question, struct error *error)
{
    CLEANUP(buf_done) struct buf url = {0};
    int64_t deadline = clock_steady() + config_answer_deadline(asker->config);
    long status = 0;
    CURLcode code;
    make_url(asker->config, question->request, &url);
    question->reply.limit = REPLY_LIMIT;
    curl_easy_setopt(asker->http, CURLOPT_URL, buf_text(&url));
    curl_easy_setopt(asker->http, CURLOPT_WRITEDATA, &question->reply);
    curl_easy_setopt(asker->http, CURLOPT_POSTFIELDS, str_or(question->body[0], STR("")).ptr);
    curl_easy_setopt(asker->http, CURLOPT_POSTFIELDSIZE, (long)question->body[0].len);
    if (str_is(json_str_at(question->request, "ask"), "list"))
        curl_easy_setopt(asker->http, CURLOPT_HTTPGET, 1L);
    for (;; clock_sleep(RETRY_INTERVAL)) {
        buf_clear(&question->reply);
        code = curl_easy_perform(asker->http);
        curl_easy_getinfo(asker->http, CURLINFO_RESPONSE_CODE, &status);
        bool has_lost_worker = status == MHD_HTTP_SERVICE_UNAVAILABLE || code == CURLE_GOT_NOTHING ||
                               code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR;
        if (!has_lost_worker || clock_steady() > deadline)
            break;
    }
    if (code != CURLE_OK)
        return error_set(error, "%s: %s", asker->config->server, curl_easy_strerror(code));
    question->answer = answer_of_reply(asker->http, status, question);
    return question->answer ? 0
                            : error_set(error, "%s: the answer, with status %ld, is not sandwatch's",
                                        asker->config->server, status);
}

int asker_ask(struct asker *asker, struct question *question, struct error *error)
{
    TRY(asker->http ? ask_server(asker, question, error) : question_ask(asker->config, question, error));
    struct str failure = json_str_at(question->answer, "failure");
    return failure.ptr ? error_set(error, "%.*s", STR_ARG(failure)) : 0;
}

int asker_make_begin(const struct config *config, const char *sandbox, json_t **ret, struct error *error)
{
    uint64_t key;
    randombytes_buf(&key, sizeof key);
    *ret = json_pack("{ss,so,sI,sI,s{}}", "ask", "begin", "sandbox", json_text(str_of(sandbox)), "key",
                     (json_int_t)(key >> 1 | 1), "timeout", (json_int_t)config->timeout, "labels");
    json_put(*ret, "call", json_text(str_of(config->call)));
    for (size_t i = 0; i < config->labels.count; i++)
        TRY(call_add_label(json_at(*ret, "labels"), str_of(config->labels.items[i]), "--label", error));
    return 0;
}

void asker_done(struct asker *asker)
{
    curl_easy_cleanup(asker->http);
    curl_slist_free_all(asker->headers);
}
