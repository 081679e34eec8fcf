#include "cli/completion.h"

#include <fmt/format.h>

#include "base/text.h"

namespace lakepipe::cli {
namespace {

std::string ForBash(const std::vector<CommandWords>& commands) {
  std::string cases;
  for (const auto& [name, words] : commands)
    cases += fmt::format("    '{}') words='{}' ;;\n", name, Join(words, " "));
  return fmt::format(R"(_lakepipe() {{
  local command= words=
  [ "$COMP_CWORD" -gt 1 ] && command=${{COMP_WORDS[1]}}
  case $command in
{}  esac
  COMPREPLY=($(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}"))
}}
complete -o default -F _lakepipe lakepipe
)",
                     cases);
}

std::string ForFish(const std::vector<CommandWords>& commands) {
  std::string script;
  for (const auto& [name, words] : commands) {
    const std::string when = name.empty() ? "__fish_use_subcommand" : "__fish_seen_subcommand_from " + name;
    for (const std::string& word : words) {
      script += fmt::format("complete -c lakepipe -n '{}' {}\n", when,
                            word.starts_with("--") ? "-l " + word.substr(2) : "-f -a " + word);
    }
  }
  return script;
}

}  // namespace

std::string CompletionScript(const std::string& shell, const std::vector<CommandWords>& commands) {
  if (shell == "fish") return ForFish(commands);
  return (shell == "zsh" ? "autoload -U bashcompinit && bashcompinit\n" : "") + ForBash(commands);
}

}  // namespace lakepipe::cli
