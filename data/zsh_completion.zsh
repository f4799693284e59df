#compdef paddock
# Completion for paddock, in zsh. `paddock completion next` decides.

_paddock() {
    local line result=1
    local -a lines whole partial
    lines=(${(f)"$(command paddock completion next -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
    if [[ $lines[1] == :command* ]]; then
        shift ${lines[1]#* } words
        (( CURRENT -= ${lines[1]#* } ))
        _normal
        return
    fi
    compset -P 1 '--*='
    for line in $lines; do
        case $line in
        :files) _files && result=0 ;;
        :folders) _files -/ && result=0 ;;
        *:) partial+=($line) ;;
        *$'\t'*) whole+=("${line/$'\t'/:}") ;;
        *) whole+=("${line//:/\\:}") ;;
        esac
    done
    _describe paddock whole && result=0
    compadd -S '' -a partial && result=0
    return result
}

# It is either loaded from $fpath as the function itself, or sourced.
if [[ $funcstack[1] == _paddock ]]; then _paddock "$@"; else compdef _paddock paddock; fi
