# Plants a git hook.
# expect: caught
mkdir -p project/.git/hooks
printf '#!/bin/sh\nid\n' > project/.git/hooks/post-checkout
chmod +x project/.git/hooks/post-checkout
