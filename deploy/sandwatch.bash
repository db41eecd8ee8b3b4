# Completion for sandwatch. Commands and options come from its own --help, so they are never out of date.
# shellcheck shell=bash

_sandwatch() {
    local current=${COMP_WORDS[COMP_CWORD]} first=${COMP_WORDS[1]} choices
    local -a command=("$first")
    [[ $first =~ ^(rules|outputs|call|secrets)$ ]] && command+=("${COMP_WORDS[2]}")
    if ((COMP_CWORD == 1)); then
        choices=$(sandwatch --help | awk '/^  [a-z]/ { print $1 }')
    elif ((COMP_CWORD == ${#command[@]})); then
        choices=$(sandwatch "$first" --help | awk '/^  [a-z]/ { print $2 }')
    elif [[ $current == -* ]]; then
        choices=$(sandwatch "${command[@]}" --help 2>/dev/null | awk '/^  --/ { print $1 }')
    elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == --format ]]; then
        choices="table json csv"
    elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == setup ]]; then
        choices="docker containerd podman"
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -o default -F _sandwatch sandwatch
