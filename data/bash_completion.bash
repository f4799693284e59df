# Completion for paddock, in bash with bash-completion. `paddock completion next` decides.
# shellcheck shell=bash

# Bash splits words at = and :, so it numbers them in another way.
_paddock_command() {
    local IFS='' index=0
    local before="${words[*]:0:$1}"
    while [[ $before && $index -lt $COMP_CWORD ]]; do
        before=${before#"${COMP_WORDS[index++]}"}
    done
    IFS=$' \t\n'
    _command_offset "$index"
}

_paddock() {
    # shellcheck disable=SC2034
    local cur prev words cword line lines
    _init_completion -n =: || return
    mapfile -t lines < <(command paddock completion next -- "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
    [[ $cur != --*=* ]] || cur=${cur#*=}
    for line in "${lines[@]}"; do
        case $line in
        :files) _filedir ;;
        :folders) _filedir -d ;;
        :command*) _paddock_command "${line#* }" && return ;;
        *) COMPREPLY+=("${line%%$'\t'*}") ;;
        esac
    done
    [[ ${lines[0]-} == :command* ]] || __ltrim_colon_completions "$cur"
    [[ ${COMPREPLY[*]} != *: ]] || compopt -o nospace
}

complete -F _paddock paddock
