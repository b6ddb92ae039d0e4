#include "engine/remote/mirror.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "host/descriptor.hpp"
#include "host/files.hpp"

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

Json Mirror::holdings(const std::string& job) {
  auto logs = Json::object();
  for (const auto& name : host::list_folder(layout_.job(job))) {
    if (name.ends_with(".log")) logs[name] = host::stamp_of(layout_.job(job) / name).value_or(host::FileStamp{}).size;
  }
  return {{"job", job}, {"entries", journal_.read(job).entries}, {"logs", logs}};
}

std::string Mirror::update(const Json& folder) {
  auto job = plain_name(folder.at("job"));
  const auto path = layout_.job(job);
  // Logs first and entries last, so that whoever sees an attempt's end has all that led to it.
  for (const auto& [name, piece] : folder.at("logs").items())
    add_to_log(path / plain_name(name), piece.at(0), piece.at(1));
  const auto mark = layout_.logs_behind(job);
  folder.at("is_behind") ? host::write_file(mark, "", host::Durability::cached) : host::remove_file(mark);
  if (!folder.contains("entries")) return job;
  for (const auto& [name, content] : folder.at("files").items())
    host::write_file(path / plain_name(name), content.get_ref<const std::string&>(), host::Durability::cached);
  const auto known = journal_.block(job).entries;
  auto place = folder.at("after").get<std::size_t>();
  for (const auto& entry : folder.at("entries")) {
    const bool is_known = place < known.size() && !known[place].empty();
    const auto file = layout_.entry(job, static_cast<int>(++place));
    if (!is_known) host::write_file(file, entry.get_ref<const std::string&>());
  }
  return job;
}

void Mirror::add_note(const std::string& name, const std::string& text) const {
  host::write_file(layout_.inbox() / plain_name(name), text, host::Durability::cached);
}

}  // namespace stint::remote
