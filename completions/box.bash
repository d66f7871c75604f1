# shellcheck shell=bash
# Completion for box(1). box itself knows the commands, the options and the names of the boxes.

_box() {
    local typed=${COMP_WORDS[COMP_CWORD]} line quoted
    local -a more=()
    COMPREPLY=()
    while IFS= read -r line; do
        case $line in
        :files) compopt -o default ;;
        :folders) compopt -o plusdirs ;;
        :commands) mapfile -t more < <(compgen -c -- "$typed") ;;
        *)
            printf -v quoted %q "$line"
            COMPREPLY+=("$quoted")
            ;;
        esac
    done < <(box __complete -- "${COMP_WORDS[@]:1:COMP_CWORD-1}" "${typed//\\/}" 2>/dev/null)
    COMPREPLY+=("${more[@]}")
}

complete -F _box box
