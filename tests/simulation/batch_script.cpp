#include "tests/simulation/batch_script.hpp"

#include <map>

namespace stint::simulation {

std::vector<Strings> commands_in(std::string_view script) {
  std::map<std::string, Strings> lists;
  Strings exec;
  for (const auto& line : words(script, "\n")) {
    if (line.starts_with("exec ")) exec = words(line);
    if (line.starts_with("stint_")) lists[line.substr(0, line.find('='))] = words(line.substr(line.find('(')), " ()");
  }
  std::vector<Strings> commands(lists.empty() ? 1 : lists.begin()->second.size(), exec);
  for (std::size_t task = 0; task < commands.size(); ++task) {
    for (auto& word : commands[task]) {
      if (word.starts_with("\"${")) word = lists.at(words(word, "\"${[")[0]).at(task);
    }
  }
  return commands;
}

}  // namespace stint::simulation
