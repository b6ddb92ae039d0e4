#include "engine/daemon/links.hpp"

#include "engine/campaign/run_directory.hpp"

namespace stint::daemon {

remote::LinkOptions link_options(const Campaign& campaign, std::size_t site, std::string terminal) {
  const auto& far = campaign.sites[site];
  return {far.login,       campaign.layout.runner(), far.layout.runner(),
          far.layout.root, std::move(terminal),      std::max(campaign.config.heartbeat_seconds, 5) * kSecond};
}

Links::Links(const Campaign& campaign, remote::Logins logins, const std::string& terminal)
    : campaign_(&campaign),
      logins_(logins),
      router_(campaign.layout, clusters_, [this](const std::string& name) -> remote::Cluster* {
        const auto job = campaign_->graph.find(name);
        return job && campaign_->site_of(*job) != kHere ? clusters_[campaign_->site_of(*job) - 1] : nullptr;
      }) {
  follow(campaign, terminal);
}

void Links::follow(const Campaign& campaign, const std::string& terminal) {
  campaign_ = &campaign;
  auto earlier = std::exchange(entries_, {});
  clusters_.clear();
  for (std::size_t index = 1; index < campaign.sites.size(); ++index) {
    const auto& site = campaign.sites[index];
    const auto same = std::ranges::find_if(earlier, [&](const Entry& entry) {
      return entry.cluster && entry.login == site.login && entry.cluster->name == site.name &&
             entry.cluster->layout.root == site.layout.root;
    });
    auto cluster = same != earlier.end()
                       ? std::move(same->cluster)
                       : std::make_unique<remote::Cluster>(site.name, campaign.layout, campaign_id(campaign.layout),
                                                           link_options(campaign, index, terminal), logins_);
    clusters_.push_back(entries_.emplace_back(Entry{site.login, std::move(cluster)}).cluster.get());
    if (!terminal.empty()) clusters_.back()->await_news(kHour);
  }
}

void Links::await(Time patience) {
  const auto until = host::now() + patience;
  for (auto* cluster : clusters_) cluster->await_news(until - host::now());
}

void Links::fetch_logs() {
  const auto until = host::now() + 20 * kSecond;
  for (auto* cluster : clusters_) {
    for (; cluster->is_fetching_logs() && host::now() < until; cluster->take_news())
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace stint::daemon
