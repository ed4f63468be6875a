#include "cli/manual/completion_scripts.h"

#include "base/text.h"

namespace dsec::cli {
namespace {

constexpr std::string_view for_bash = R"script(# Completion of dsec, for bash.
_dsec() {
  local line=${COMP_LINE:0:COMP_POINT} words answer word typed
  # COMP_WORDS is also split at the colon of an image's name.
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  COMPREPLY=()
  if ! answer=$("${words[0]/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null); then
    compopt -o default 2>/dev/null
    return 0
  fi
  typed=${words[-1]}
  typed=${typed%"${typed##*[:=]}"}
  while IFS=$'\t' read -r word _; do
    [[ -n $word ]] && COMPREPLY+=("${word#"$typed"}")
  done <<<"$answer"
  return 0
}
complete -F _dsec dsec)script";

constexpr std::string_view for_zsh = R"script(#compdef dsec
# Completion of dsec, for zsh.
_dsec() {
  local answer
  local -a choices
  if ! answer=$(${~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null); then
    _files
    return
  fi
  answer=${answer//:/\\:}
  choices=(${(f)${answer//$'\t'/:}})
  _describe dsec choices
}
if [[ $funcstack[1] == _dsec ]]; then _dsec "$@"; else compdef _dsec dsec; fi)script";

constexpr std::string_view for_fish = R"script(# Completion of dsec, for fish.
function __dsec_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    $words[1] __complete $words[2..] "$typed" 2>/dev/null
    or __fish_complete_path "$typed"
end
complete -c dsec -f -a '(__dsec_complete)')script";

}  // namespace

Result<std::string_view> completion_script(std::string_view shell) {
  if (shell == "bash") return for_bash;
  if (shell == "zsh") return for_zsh;
  if (shell == "fish") return for_fish;
  return invalid_request("the shell must be bash, zsh or fish, not " + quote(shell));
}

}  // namespace dsec::cli
