#include "http/download.h"

#include "base/json.h"
#include "http/queries.h"
#include "http/rows_file.h"

#define BLOCK_SIZE (32 * KIB)

struct download {
    struct api_request request;
    char *route;
    json_t *parameters;
    struct rows_file file;
    struct buf ready;
    size_t sent;
    bool has_more;
};

static void download_free(void *context)
{
    struct download *download = context;
    json_decref(download->parameters);
    buf_done(&download->ready);
    free(download->route);
    free(download);
}

DEFINE_CLEANUP(struct download *, download_free)

static void take_page(struct download *download, const json_t *page)
{
    const json_t *row;
    size_t i;
    buf_clear(&download->ready);
    download->sent = 0;
    json_array_foreach (json_at(page, "rows"), i, row)
        rows_file_add(&download->file, json_at(page, "columns"), row, &download->ready);
    download->has_more = json_object_set(download->parameters, "after", json_at(page, "newer")) == 0;
    if (!download->has_more)
        rows_file_end(&download->file, json_at(page, "columns"), &download->ready);
}

/* A failure breaks the connection, so that the client does not take a part for the whole. */
static ssize_t read_on(void *context, uint64_t position, char *room, size_t size)
{
    struct download *download = context;
    while (download->sent == download->ready.len && download->has_more) {
        CLEANUP(api_reply_done) struct api_reply reply = {0};
        if (queries_answer(&download->request, &reply, &(struct error){0}) < 0)
            return MHD_CONTENT_READER_END_WITH_ERROR;
        take_page(download, reply.json);
    }
    struct str part = str_head(str_skip(buf_str(&download->ready), download->sent), size);
    if (download->ready.failed || !part.len)
        return download->ready.failed ? MHD_CONTENT_READER_END_WITH_ERROR : MHD_CONTENT_READER_END_OF_STREAM;
    memcpy(room, part.ptr, part.len);
    download->sent += part.len;
    return (ssize_t)part.len;
}

static struct download *download_new(const struct api_request *request)
{
    CLEANUP(download_freep) struct download *download = calloc(1, sizeof *download);
    if (!download)
        return NULL;
    download->request = *request;
    download->request.route = download->route = strdup(request->route);
    download->request.parameters = download->parameters = json_deep_copy(request->parameters);
    if (strcmp(request->route, "report") != 0)
        json_object_update_new(download->parameters,
                               json_pack("{ss,ss,ss}", "after", "0", "limit", "5000", "patience", "1s"));
    json_object_del(download->parameters, "before");
    json_object_del(download->parameters, "count");
    return download->route && download->parameters ? STEAL(download) : NULL;
}

int download_start(const struct api_request *request, struct api_reply *reply, struct MHD_Response **ret,
                   struct error *error)
{
    CLEANUP(download_freep) struct download *download = download_new(request);
    if (!download)
        return error_errno(error, ENOMEM, "download");
    TRY(queries_answer(&download->request, reply, error));
    if (reply->type || !json_at(reply->json, "columns"))
        return 0;
    TRY(rows_file_init(&download->file, json_str_at(request->parameters, "format").ptr, error));
    take_page(download, reply->json);
    reply->type = download->file.type;
    reply->extension = download->file.extension;
    if (!(*ret = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_SIZE, read_on, download,
                                                   download_free)))
        return error_errno(error, ENOMEM, "download");
    download = NULL;
    return 0;
}
