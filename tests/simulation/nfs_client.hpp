#pragma once

#include "host/files.hpp"
#include "host/nfs.hpp"

namespace stint::simulation {

class World;

// What one node remembers of the file server, each with the time at which it forgets.
struct NfsCache {
  std::map<std::string, Time> missing;
  std::map<std::string, std::pair<Time, host::FileStamp>> stamps;
};

// A process's way to the files, through its node's cache. Only the product's own renewal gets past that.
class NfsClient : private host::NfsRenewal {
 public:
  explicit NfsClient(World& world);

  void renew(const host::Path& path);
  // False if the name, or a folder on the way, is remembered as missing.
  bool can_open(const std::string& path);
  std::optional<host::FileStamp> stamp_of(const std::string& path);
  // A node knows of its own changes.
  void forget(const std::string& path);

 private:
  Folder ask_about_folder(const host::Path& folder) override;
  std::optional<host::Path> ask_about_file(const host::Path& file) override;
  Time now() override;
  [[nodiscard]] bool is_on_server(const std::string& path) const;

  World& world_;
  NfsCache& cache_;
};

}  // namespace stint::simulation
