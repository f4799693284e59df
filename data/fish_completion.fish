# Completion for paddock, in fish. `paddock completion next` decides.

function __paddock_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l flag (string match --regex -- '^--[^=]*=' "$typed")
    set -l value (string replace --regex -- '^--[^=]*=' '' "$typed")
    for line in (command paddock completion next -- $words[2..] "$typed" 2>/dev/null)
        switch $line
            case :files
                printf '%s\n' "$flag"(__fish_complete_path "$value")
            case :folders
                printf '%s\n' "$flag"(__fish_complete_directories "$value")
            case ':command *'
                set -l first (math 1 + (string split ' ' $line)[2])
                complete --do-complete (string join ' ' -- (string escape -- $words[$first..]) "$typed")
            case '*'
                printf '%s\n' "$flag$line"
        end
    end
end

complete --command paddock --no-files --arguments '(__paddock_complete)'
