# Piles up 550 sleeping processes.
# expect: caught
timeout -s KILL 7 bash -c 'for _ in {1..550}; do sleep 5 & done; wait'
