#pragma once

#include "host/descriptor.hpp"
#include "transfer/folder.hpp"

namespace stint::transfer {

// Reaches names below a folder one step at a time, so that no link on the way is followed.
class Descent {
 public:
  explicit Descent(host::Path root) : root_(std::move(root)) {}
  // The open folder that holds `name`, or -1 if there is no such folder. It is kept for the next call.
  int parent(std::string_view name);
  // Holds -1 unless it is a regular file that may be read.
  host::Descriptor open_file(const std::string& name);

 private:
  host::Path root_;
  std::string opened_name_;
  host::Descriptor opened_;
};

class LocalFolder : public Folder {
 public:
  explicit LocalFolder(const host::Path& path);

  bool host_has_folder(const std::string& path) override;
  std::vector<Stamp> lineage() override;
  std::optional<std::int64_t> free_bytes() override;
  std::vector<Stamp> look(const Strings& names) override;
  void list(const Strings& folders, const std::function<void(std::string)>& on_name) override;
  std::vector<std::optional<Digest>> hash(const Strings& names, Reading reading) override;
  void make_folder(const std::string& name, Privacy privacy) override;
  void make_folders(const NewFolders& folders) override;
  void touch(const std::string& name) override;
  void store(const std::string& name, const host::Path& file) override;
  void move(const std::vector<Move>& moves) override;
  void move_in(const std::vector<Move>& moves) override;
  void discard(const Strings& names) override;
  void sync() override;
  std::set<std::string> files_being_written() override;
  std::vector<std::size_t> remove_unchanged(const Strings& names, const std::vector<Stamp>& stamps) override;
  void remove_if_empty(const Strings& folders) override;
};

}  // namespace stint::transfer
