#include "engine/cli/machines.hpp"

#include "host/questions.hpp"

namespace stint::cli {

host::Host& Machines::at(std::size_t site) {
  if (site == daemon::kHere) return here_;
  const auto& name = campaign_.sites[site].name;
  auto& cluster = clusters_
                      .try_emplace(site, name, campaign_.layout, "",
                                   link_options(campaign_, site, host::terminal_path()), remote::Logins::as_guest)
                      .first->second;
  cluster.await_news(kHour);
  if (const auto& trouble = cluster.trouble()) throw Failure("{} is unreachable: {}", name, trouble->why);
  return cluster;
}

std::string Machines::run_runner(std::size_t site, const std::string& task, std::string input) {
  const auto& layout = campaign_.sites[site].layout;
  auto result = at(site).run_command(
      {.argv = {layout.runner(), task, layout.root}, .input = std::move(input), .deadline = std::nullopt});
  if (!result.ok()) throw Failure("{}", replace_all(trim(result.err), "stint: ", ""));
  return std::move(result.out);
}

}  // namespace stint::cli
