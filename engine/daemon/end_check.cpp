#include "engine/daemon/end_check.hpp"

#include "engine/campaign/holdings.hpp"
#include "engine/workflow/syntax/encoding.hpp"
#include "transfer/names.hpp"

namespace stint::daemon {

namespace {

// A purged file has no other copy. Only archives that are folders on the job's machine are looked at: a login that
// nobody attends may lock an account, and a store may take hours to answer.
void look_in_archives(JobTable& table, std::vector<Holding>& holdings, const AskRunner& ask) {
  Audits audits;
  for (const auto& holding : holdings) {
    if (holding.state == Holding::State::archived && holding.is_last && holding.copy &&
        holding.copy->archive->via.empty() && holding.copy->archive->to.starts_with('/'))
      audits.add(table.campaign.site_of(holding.job), holding, true);
  }
  for (auto& group : audits.groups()) {
    const host::Path archive = group.audit.archive.value_or(journal::Purged{}).to;
    // It may be mounted on the transfer nodes alone. An empty manifest is the user's word that it has been moved away.
    const auto manifest = table.sites.host_at(group.site).stamp_of(archive / transfer::kManifestName);
    if (!manifest || manifest->size == 0) continue;
    group.audit.is_quick = true;
    const auto faults = journal::faults_in(ask(group.site, "audit", journal::audit_text(group.audit)));
    for (std::size_t i = 0; i < faults.size(); ++i) {
      auto& holding = holdings[static_cast<std::size_t>(group.holdings[i] - holdings.data())];
      if (faults[i] == "missing") holding.state = Holding::State::missing;
      if (faults[i] == "changed") holding.state = Holding::State::changed;
    }
  }
}

}  // namespace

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
    const AskRunner ask = std::bind_front(&Sites::run_runner, &table.sites);
    auto holdings = find_holdings(campaign, table.state, table.ledger, table.sites.host_at(kHere), ask);
    look_in_archives(table, holdings, ask);
    std::erase_if(holdings, [](const Holding& holding) { return !holding.is_faulty(); });
    if (!holdings.empty()) {
      const auto& first = holdings.front();
      text = fmt::format(
          "Every job has ended, but {0}, which {1} has sealed, {2}{3}. Put it back, have it made again with `stint "
          "rerun {4} {1}`, or take it as it is with `stint accept {4} {5}`. Then: stint run {4}",
          first.location.empty() ? first.file.path : first.location, table.graph.name(first.job),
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
