#pragma once

#include <functional>

#include "engine/remote/cluster.hpp"

namespace stint::remote {

// The run directory as the daemon sees it. A remote job's records are read from the mirror, once its cluster has
// answered each change with their state after it. A change here waits for all that were sent before.
class Router : public host::LocalHost {
 public:
  // `cluster_of` gives null for a job on this machine.
  Router(journal::Layout layout, const std::vector<Cluster*>& clusters,
         std::function<Cluster*(const std::string& job)> cluster_of)
      : layout_(std::move(layout)), clusters_(clusters), cluster_of_(std::move(cluster_of)) {}

  std::optional<std::string> read_file(const host::Path& path) override;
  Strings list_folder(const host::Path& path) override;
  void write_file(const host::Path& path, std::string_view content, host::Durability durability) override;
  std::vector<char> create_files(const std::vector<host::FileText>& files) override;
  bool create_file(const host::Path& path, std::string_view content) override;
  void remove_file(const host::Path& path) override;

 private:
  void await_changes(const host::Path& job_folder) const;
  void flush_all() const;

  journal::Layout layout_;
  const std::vector<Cluster*>& clusters_;
  std::function<Cluster*(const std::string& job)> cluster_of_;
};

}  // namespace stint::remote
