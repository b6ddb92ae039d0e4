#include "engine/remote/mirror.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "host/descriptor.hpp"
#include "host/files.hpp"
#include "support/error.hpp"

namespace stint::remote {
namespace {

// Names come from another machine, and must not lead out of their folder.
std::string plain_name(const std::string& name) {
  if (name.empty() || name.starts_with('.') || contains(name, "/"))
    throw Failure("the cluster sent the name \"{}\"", printable(name));
  return name;
}

void add_to_log(const host::Path& log, std::int64_t offset, const std::string& text) {
  host::make_folder(log.parent_path());
  const host::Descriptor file(log, O_WRONLY | O_CREAT);
  ::lseek(file.get(), offset, SEEK_SET);
  file.write(text);
}

}  // namespace

const std::set<std::string>& Mirror::load_open_jobs() {
  const auto names = host::list_folder(markers_);
  return open_ = {names.begin(), names.end()};
}

void Mirror::set_open(const std::string& job, bool is_open) {
  if (open_.contains(job) == is_open) return;
  if (is_open) {
    host::write_file(markers_ / job, "", host::Durability::cached);
    open_.insert(job);
  } else {
    host::remove_file(markers_ / job);
    open_.erase(job);
  }
}

Json Mirror::holdings(const std::string& job) const {
  auto logs = Json::object();
  for (const auto& name : host::list_folder(layout_.job(job))) {
    if (name.ends_with(".log")) logs[name] = host::stamp_of(layout_.job(job) / name).value_or(host::FileStamp{}).size;
  }
  return {{"job", job}, {"logs", logs}};
}

std::string Mirror::update(const Json& folder) {
  auto job = plain_name(folder.at("job"));
  const auto path = layout_.job(job);
  // Logs first and ends last, so that whoever sees an attempt's end has all that led to it.
  for (const auto& [name, piece] : folder.at("logs").items())
    add_to_log(path / plain_name(name), piece.at(0), piece.at(1));
  const auto mark = path / records::kLogsBehindFile;
  folder.at("is_behind") ? host::write_file(mark, "", host::Durability::cached) : host::remove_file(mark);
  if (!folder.contains("names")) return job;
  for (const bool are_ends : {false, true}) {
    for (const auto& [name, content] : folder.at("files").items()) {
      const auto file = path / plain_name(name);
      const auto& text = content.get_ref<const std::string&>();
      if (name.ends_with(".end") == are_ends && host::read_file(file) != text)
        host::write_file(file, text, name.ends_with(".beat") ? host::Durability::cached : host::Durability::synced);
    }
  }
  const auto names = folder.at("names").get<std::set<std::string>>();
  for (const auto& name : host::list_folder(path)) {
    if (!names.contains(name) && !name.ends_with(".log") && name != records::kLogsBehindFile)
      host::remove_file(path / name);
  }
  return job;
}

void Mirror::add_note(const std::string& name, const std::string& text) const {
  host::write_file(layout_.inbox() / plain_name(name), text, host::Durability::cached);
}

}  // namespace stint::remote
