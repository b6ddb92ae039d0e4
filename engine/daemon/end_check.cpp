#include "engine/daemon/end_check.hpp"

#include "engine/campaign/holdings.hpp"
#include "engine/workflow/syntax/encoding.hpp"

namespace stint::daemon {

bool passes_end_check(JobTable& table) {
  const auto& campaign = table.campaign;
  const auto firsts = std::views::iota(std::size_t{0}, campaign.workflow.sections.size());
  if (std::ranges::none_of(firsts, [&](std::size_t section) {
        return table.graph.section_begin(section) < table.graph.section_end(section) &&
               campaign.declares(table.graph.section_begin(section)).files();
      }))
    return true;
  const auto run = shell_quote(workflow::shown_path(campaign.layout.root));
  std::string text;
  try {
    auto holdings = find_holdings(campaign, table.state, table.ledger, [&](std::size_t site, const Strings& paths) {
      if (!table.sites.is_up(site)) throw Failure("{} is unreachable", campaign.sites[site].name);
      return look_through(table.sites.host_at(site), campaign, site, paths);
    });
    std::erase_if(holdings, [](const Holding& holding) { return !holding.is_faulty(); });
    if (!holdings.empty()) {
      const auto& first = holdings.front();
      text = fmt::format(
          "Every job has ended, but {0}, which {1} has sealed, {2}{3}. Put it back, have it made again with `stint "
          "rerun {4} {1}`, or take it as it is with `stint accept {4} {5}`. Then: stint run {4}",
          first.file.path, table.graph.name(first.job),
          first.state == Holding::State::missing ? "is missing" : "has changed",
          holdings.size() > 1 ? fmt::format(" (`stint verify {} --quick` names all {})", run, holdings.size()) : "",
          run, shell_quote(first.file.path));
    }
  } catch (const Failure& error) {
    text = fmt::format("Every job has ended, but their files cannot be checked: {}. Try again: stint run {}",
                       error.what(), run);
  }
  table.events.notice("end_check", text, "alarm");
  return text.empty();
}

}  // namespace stint::daemon
