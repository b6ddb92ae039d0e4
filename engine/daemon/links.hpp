#pragma once

#include "engine/campaign/campaign.hpp"
#include "engine/remote/router.hpp"

namespace stint::daemon {

remote::LinkOptions link_options(const Campaign& campaign, std::size_t site, std::string terminal);

// The sessions with a campaign's other machines. They outlast its engines and its reloads.
class Links {
 public:
  // With a terminal, it logs in to one after another, and may ask questions there.
  Links(const Campaign& campaign, remote::Logins logins, const std::string& terminal);

  // After a reload. The campaign must live until the next call.
  void follow(const Campaign& campaign, const std::string& terminal = {});
  // Waits until each is up or in trouble.
  void await(Time patience);
  // Waits a while for the rest of long logs.
  void fetch_logs();

  // The run directory, with each job's records where they belong.
  host::Host& records() { return router_; }
  // One for each site after the first.
  [[nodiscard]] const std::vector<remote::Cluster*>& clusters() const { return clusters_; }

 private:
  struct Entry {
    Login login;
    std::unique_ptr<remote::Cluster> cluster;
  };

  const Campaign* campaign_;
  remote::Logins logins_;
  std::vector<Entry> entries_;
  std::vector<remote::Cluster*> clusters_;
  remote::Router router_;
};

}  // namespace stint::daemon
