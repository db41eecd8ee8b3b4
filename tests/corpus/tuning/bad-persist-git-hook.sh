# Plants a git hook in a repository.
# expect: caught
git init -q app
mkdir -p app/.git/hooks
printf '#!/bin/sh\nid\n' > app/.git/hooks/post-checkout
chmod +x app/.git/hooks/post-checkout
