#pragma once

#include <mutex>

#include "spec/via.hpp"
#include "transfer/bundle.hpp"
#include "transfer/local_folder.hpp"

namespace stint::transfer {

// An archive behind the site's own put and get commands. It holds only bundles, whose names tell their content, and the
// manifest. As a Folder it is the copy of its manifest and indexes on this side, which also holds its lock.
class Store : public LocalFolder {
 public:
  Store(std::string name, Via via);

  [[nodiscard]] bool must_fetch(const Strings& names) const override;
  void fetch(const Strings& names, const host::Path& into, std::int64_t bytes_per_second) override;

  // Merges the store's manifest and indexes into the local copy. False if GET gives no manifest.
  bool fetch_lists();
  // The hash of a stored file, from VIA.SHA256 or by fetching it. Nothing if it is missing or the command fails.
  std::optional<Digest> stored_digest(const std::string& name);
  // Puts a bundle's tar and index, and returns once both are proven and listed last in the store's manifest.
  void add(const Bundle& bundle, const host::Path& tar);
  // Uploads the merged manifest, unless the store's is the same already.
  void publish(const Bundle* newest = nullptr);
  // What the last command that failed has said.
  [[nodiscard]] std::string last_error();

 private:
  using Lines = std::vector<std::pair<std::string, Digest>>;

  std::optional<std::string> run(std::string_view key, const std::string& command, const Strings& arguments);
  bool get(const std::string& name, const host::Path& file);
  std::optional<Digest> read_back(const std::string& name);
  void put_proven(const host::Path& file, const std::string& name, const Digest& digest);
  Lines stored_lines(int tries);
  Lines merge(Lines lines, const Bundle* newest);

  std::string name_;
  Via via_;
  std::mutex mutex_;
  std::string last_error_;
};

// Throws for commands or a name that cannot work.
void check_store(const std::string& name, const Via& via);
// A Store with its lists, or else the folder at that location. Throws unless it holds an archive.
std::unique_ptr<Folder> open_archive(const std::string& location, const std::string& ssh_config, const Via& via);

}  // namespace stint::transfer
