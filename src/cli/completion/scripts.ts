// Each script only relays the words to the program, so none goes stale when commands change.

const bash = `_agent_runtime() {
  local word words=()
  # bash cuts --flag=value into three words.
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do [[ $word == = ]] || words+=("$word"); done
  COMPREPLY=()
  while IFS=$'\\t' read -r word _; do COMPREPLY+=("$word"); done < <(
    "\${1/#\\~/$HOME}" completion bash -- "\${words[@]}" "\${COMP_WORDS[COMP_CWORD]#=}" 2>/dev/null
  )
}
complete -o default -F _agent_runtime agent-runtime
`;

const zsh = `#compdef agent-runtime
_agent-runtime() {
  local -a found
  found=(\${(f)"$(\${(Q)~words[1]} completion zsh -- "\${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
  if (( $#found )); then
    found=("\${(@)found/$'\\t'/:}")
    _describe agent-runtime found
  else
    compset -P '-*='
    _files
  fi
}
if [[ $funcstack[1] == _agent-runtime ]]; then _agent-runtime; else compdef _agent-runtime agent-runtime; fi
`;

const fish = `function __agent_runtime_ask
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -g __agent_runtime_found ($program completion fish -- $words[2..-1] "$typed" 2>/dev/null)
    set -q __agent_runtime_found[1]
end
complete -c agent-runtime -e
complete -c agent-runtime -n __agent_runtime_ask -f -a '$__agent_runtime_found'
`;

export const SCRIPTS = { bash, zsh, fish };
