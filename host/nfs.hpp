#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "base/text.hpp"
#include "base/time.hpp"

// For up to a minute, an NFS client answers `stat` and "no such file" from its memory, whatever other nodes have done.
namespace stint::host {

// Makes the next look at the path see what the server has. It costs next to nothing on other file systems.
void see_afresh(const std::filesystem::path& path);
// The same for a name in a folder that has just been listed.
void see_afresh_at(int folder, const char* name);

// The folders on NFS in which this thread has looked lately, and may have left a "no such file" behind.
Strings nfs_folders_looked_into();

// Works out what one thread must have its client ask the server. The simulation gives it a modelled client.
class NfsRenewal {
 public:
  virtual ~NfsRenewal() = default;
  void see_afresh(std::filesystem::path absolute);
  [[nodiscard]] Strings folders_looked_into() const;

 protected:
  enum class Folder { missing, on_nfs, elsewhere };
  virtual Folder ask_about_folder(const std::filesystem::path& folder) = 0;
  // Gives the text of a link.
  virtual std::optional<std::filesystem::path> ask_about_file(const std::filesystem::path& file) = 0;
  virtual Time now() = 0;

 private:
  bool renew_folder(const std::filesystem::path& folder, bool is_on_the_way);

  // When each folder is next asked about as a step on the way. One that is not on NFS never is.
  std::map<std::string, Time> folders_due_;
};

}  // namespace stint::host
