#include "http/queries.h"

#include <pthread.h>

#include "base/arena.h"
#include "base/units.h"

#define CONCURRENT_QUERIES 2
#define WAITING_LIMIT 24

/* Its thread frees it if the client has been answered already; else the client's does. */
struct query {
    struct api_request request;
    struct arena arena;
    json_t *parameters;
    struct api_reply reply;
    int result;
    struct error error;
    enum { QUERY_RUNNING, QUERY_FINISHED, QUERY_ABANDONED } state;
};

/* These outlast the server, as an abandoned thread may. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static unsigned running, waiting;
static atomic_bool cancelled;

static void query_free(struct query *query)
{
    json_decref(query->parameters);
    api_reply_done(&query->reply);
    arena_done(&query->arena);
    free(query);
}

static struct query *query_new(const struct api_request *request)
{
    struct query *query = calloc(1, sizeof *query);
    if (!query)
        return NULL;
    query->parameters = json_deep_copy(request->parameters);
    query->request = (struct api_request){.db = arena_copy(&query->arena, str_of(request->db)).ptr,
                                          .route = arena_copy(&query->arena, str_of(request->route)).ptr,
                                          .parameters = query->parameters,
                                          .counters = request->counters,
                                          .deadline = clock_steady() + API_TIMEOUT,
                                          .cancelled = &cancelled};
    if (!query->parameters || !query->request.db || !query->request.route)
        query_free(STEAL(query));
    return query;
}

static void *run_query(void *context)
{
    struct query *query = context;
    query->result = api_answer(&query->request, &query->reply, &query->error);
    pthread_mutex_lock(&lock);
    if (query->state == QUERY_ABANDONED)
        query_free(query);
    else
        query->state = QUERY_FINISHED;
    running--;
    pthread_cond_broadcast(&news);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static bool await_news(const struct query *query)
{
    return !cancelled &&
           pthread_cond_clockwait(&news, &lock, CLOCK_MONOTONIC, TIMESPEC(query->request.deadline)) == 0;
}

/* With the lock held. */
static int run_in_turn(struct query *query)
{
    pthread_t thread;
    if (waiting >= WAITING_LIMIT)
        return -EBUSY;
    waiting++;
    while (running >= CONCURRENT_QUERIES && await_news(query))
        ;
    waiting--;
    if (running >= CONCURRENT_QUERIES || pthread_create(&thread, NULL, run_query, query))
        return -EBUSY;
    pthread_detach(thread);
    running++;
    while (query->state == QUERY_RUNNING && await_news(query))
        ;
    if (query->state == QUERY_FINISHED)
        return query->result;
    query->state = QUERY_ABANDONED;
    return -EINTR;
}

int queries_answer(const struct api_request *request, struct api_reply *reply, struct error *error)
{
    struct query *query = query_new(request);
    if (!query)
        return error_errno(error, ENOMEM, "query");
    pthread_mutex_lock(&lock);
    int r = run_in_turn(query);
    bool is_ours = query->state != QUERY_ABANDONED;
    pthread_mutex_unlock(&lock);
    if (is_ours) {
        *error = query->error;
        *reply = query->reply;
        query->reply = (struct api_reply){0};
        query_free(query);
    }
    if (r == -EINTR)
        error_format(error, "the query was cut off after %s; narrow it, or use the command line",
                     duration_format(API_TIMEOUT).text);
    if (r == -EBUSY)
        error_format(error, "other queries are still running; try again");
    return r;
}

void queries_cancel(void)
{
    int64_t deadline = clock_steady() + 250 * MILLISECOND;
    pthread_mutex_lock(&lock);
    cancelled = true;
    pthread_cond_broadcast(&news);
    while (running && pthread_cond_clockwait(&news, &lock, CLOCK_MONOTONIC, TIMESPEC(deadline)) == 0)
        ;
    pthread_mutex_unlock(&lock);
}
