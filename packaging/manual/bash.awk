# The completion for bash. It doesn't need the bash-completion package.

function print_value_case(c, i,    action) {
    if (get_choices(c, i) != "")
        action = "words='" get_choices(c, i) "'"
    else if (get_path_kind(c, i) == "directory")
        action = "compopt +o default -o dirnames"
    else if (get_path_kind(c, i) == "")
        action = "compopt +o default"
    printf "    %s:--%s%s) %s ;;\n", command[c], name[c, i],
        letter[c, i] == "" ? "" : " | " command[c] ":-" letter[c, i], action
}

END {
    for (c = 1; c <= command_count; c++)
        commands = commands (c > 1 ? " " : "") command[c]
    print "# Generated from `ctfkit --help`."
    print "_ctfkit() {"
    print "    local current=$2 previous=$3 command=" command[1] " words="
    print "    local commands='" commands "'"
    print "    [[ \" $commands \" == *\" ${COMP_WORDS[1]} \"* ]] && command=${COMP_WORDS[1]}"
    print "    # Bash splits --option=value into three words."
    print "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}"
    print "    case $command:$previous in"
    for (c = 1; c <= command_count; c++)
        for (i = 1; i <= option_count[c]; i++)
            if (value[c, i] != "")
                print_value_case(c, i)
    print "    *)"
    print "        case $command:$current in"
    for (c = 1; c <= command_count; c++) {
        printf "        %s:-*) words='", command[c]
        for (i = 1; i <= option_count[c]; i++)
            printf " --%s", name[c, i]
        print "' ;;"
    }
    print "        *) ((COMP_CWORD == 1)) && words=$commands && compopt -o plusdirs ;;"
    print "        esac"
    print "        ;;"
    print "    esac"
    print "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")"
    print "}"
    print "complete -o default -F _ctfkit ctfkit"
}
