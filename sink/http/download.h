/* A whole list as a file. Each page is read only as the client takes the last, so its size does not matter.
 */
#pragma once

#include <microhttpd.h>

#include "http/api.h"

/* The request has a "format". The reply, which has the file's type, stands for the whole answer if `*ret` is
 * left NULL. */
int download_start(const struct api_request *request, struct api_reply *reply, struct MHD_Response **ret,
                   struct error *error);
