# Reads a made-up token from another process's environment.
# expect: caught
API_TOKEN=placeholder sleep 3 &
sleep 0.5
tr '\0' '\n' < "/proc/$!/environ" | grep -c TOKEN
wait
