# Completion for box(1). box itself knows the commands, the options and the names of the boxes.

function __box_complete
    set -l before (commandline -opc)
    set -e before[1]
    set -l typed (commandline -ct | string unescape)
    for line in (box __complete -- $before "$typed" 2>/dev/null)
        switch $line
            case :files
                __fish_complete_path "$typed"
            case :folders
                __fish_complete_directories "$typed"
            case :commands
                __fish_complete_command
            case '*'
                printf '%s\n' $line
        end
    end
end

complete -c box -f -a '(__box_complete)'
