// opdrift completion.

#include <iostream>
#include <set>

#include "fuzz/cli/commands.h"

namespace opdrift {

int printCompletion(const std::map<std::string, std::vector<std::string>>& optionsByCommand) {
  std::set<std::string_view> operators{"core"};
  for (const OpDef& op : allOperators()) operators.insert({op.name, op.family});
  const std::map<std::string_view, std::string> values{
      {"--ops", join(operators, " ")},
      {"--dtypes", join(kDTypeNames, " ")},
      {"--backends", "cpu cuda " + join(python::builtInBackends(), " ")},
      {"--feedback", "semantic kernels blind"}};
  std::cout << R"(_opdrift() {
  local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} choices= before=
  # bash makes a word of the "=".
  if [[ $word == = ]]; then word=; elif [[ $option == = ]]; then option=${COMP_WORDS[COMP_CWORD - 2]}; fi
  case $option in
)";
  for (const auto& [option, words] : values)
    std::cout << "    " << option << ") choices='" << words << "' ;;\n";
  std::cout << R"(  esac
  if [[ -n $choices && $word == *,* ]]; then before=${word%,*}, word=${word##*,}; fi
  [[ -n $choices || $word != -* ]] || case ${COMP_WORDS[1]} in
)";
  std::vector<std::string> commands;
  for (const auto& [command, options] : optionsByCommand) {
    commands.push_back(command);
    std::cout << "    " << command << ") choices='" << join(options, " ") << "' ;;\n";
  }
  std::cout << "  esac\n  ((COMP_CWORD > 1)) || choices='" << join(commands, " ")
            << R"( --help --version'
  COMPREPLY=($(compgen -P "$before" -W "$choices" -- "$word"))
}
complete -o default -F _opdrift opdrift
)";
  return kNothingNew;
}

}  // namespace opdrift
