#include "engine/daemon/reachability.hpp"

#include "engine/remote/cluster.hpp"

namespace stint::daemon {

bool Reachability::follow() {
  std::vector<int> sessions;
  for (auto* cluster : table_.ports.clusters) {
    cluster->take_news();
    sessions.push_back(cluster->session());
    tell(*cluster);
  }

  bool has_come_back = false;
  for (std::size_t i = 0; i < sessions_.size(); ++i)
    has_come_back = has_come_back || (sessions[i] != 0 && sessions[i] != sessions_[i]);
  if (std::exchange(sessions_, sessions) != sessions) table_.has_changed = true;
  cut_off();
  return has_come_back;
}

void Reachability::cut_off() {
  if (table_.ports.clusters.empty()) return;
  std::set<std::size_t> sections;
  for (std::size_t section = 0; section < table_.campaign.workflow.sections.size(); ++section) {
    if (!table_.sites.is_up(table_.campaign.site_needed_by(section))) sections.insert(section);
  }
  if (std::exchange(table_.conditions.cut_off_sections, sections) != sections) table_.has_changed = true;
}

void Reachability::tell(const remote::Cluster& cluster) {
  using Kind = remote::Trouble::Kind;
  auto& store = table_.ports.store;
  const auto topic = "link:" + cluster.name;
  const auto known = words(store.fact(topic));  // Since when, and the worst kind of trouble that was told.
  if (cluster.is_up() && !known.empty()) {
    table_.events.log("reachable", std::nullopt,
                      fmt::format("{} is reachable again, through {}", cluster.name, cluster.host()));
    table_.events.notice(topic, "");
    store.put_fact(topic, "");
  }
  const auto& trouble = cluster.trouble();
  if (cluster.is_up() || !trouble) return;
  const auto kind = std::to_string(static_cast<int>(trouble->kind));
  if (known.size() == 2 && known[1] >= kind) return;
  const Time since = known.empty() ? table_.ports.now() : parse_integer(known[0]).value_or(0);
  store.put_fact(topic, fmt::format("{} {}", since, kind));
  const auto run = shell_quote(table_.campaign.layout.root.string());
  const auto remedy =
      trouble->kind == Kind::person
          ? fmt::format("To log in again, at a terminal: stint stop --keep-queued {0}; stint run --detach {0}", run)
          : "stint keeps trying.";
  table_.events.notice(topic,
                       fmt::format("{} has been unreachable since {}: {}. Its queued jobs go on. {}", cluster.name,
                                   local_time(since), trim(trouble->why, ". "), remedy),
                       trouble->kind == Kind::passing ? "notice" : "alarm");
}

}  // namespace stint::daemon
