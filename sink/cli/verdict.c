/* `verdict`. */
#include "calls/naming.h"
#include "cli/commands.h"
#include "cli/table.h"
#include "link/control.h"

int command_verdict(struct invocation *invocation)
{
    const struct config *config = invocation->config;
    bool of_call = arguments_have(invocation->arguments, "call");
    if (of_call == arguments_have(invocation->arguments, "sandbox"))
        return usage_error(invocation, "give either --call ID or --sandbox ID");
    if (of_call && call_check_id(str_of(config->call), "--call", invocation->error) < 0)
        return -EUSERS;
    JSON_AUTO json_t *header = json_pack("{ss}", "command", "verdict"), *verdict = NULL;
    JSON_AUTO json_t *question = json_pack("{so}", of_call ? "call" : "sandbox",
                                           json_text(str_of(of_call ? config->call : config->sandbox)));
    struct control_request request = {
        .header = header, .payload = question, .timeout = config_answer_deadline(config), .repeatable = true};
    TRY(control_ask(config, &request, &verdict, invocation->error));
    TRY(print_json(verdict, invocation->error));
    return json_is_true(json_at(verdict, "release")) ? 0 : EXIT_NOT_RELEASED;
}
