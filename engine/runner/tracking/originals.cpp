#include "engine/runner/tracking/originals.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "host/descriptor.hpp"
#include "transfer/sha256.hpp"

namespace stint::runner {

std::optional<host::Path> Originals::source_of(const Inode& was) {
  if (auto kept = folder_ / "kept" / std::to_string(was.number); inode_at(kept)) return kept;
  if (!places_) {
    places_.emplace();
    for (const auto& [path, met] : log_.paths) {
      if (const auto now = met.kind != kElsewhere ? inode_at(path) : std::nullopt) places_->emplace(now->number, path);
    }
  }
  const auto place = places_->find(was.number);
  return place != places_->end() ? std::optional(place->second) : std::nullopt;
}

journal::FileRecord Originals::keep(const Wanted& wanted) {
  const auto& was = wanted.was;
  journal::FileRecord file{.size = was.size, .modified_ns = was.modified_ns, .inode = was.number};
  const auto source = source_of(was);
  const auto found = source ? inode_at(*source) : std::nullopt;
  if (!found || found->size < was.size) return file;
  if (S_ISLNK(was.mode)) {
    const auto text = host::link_of(*source);
    return text.empty() ? file
                        : journal::FileRecord{.size = -1, .sha256 = transfer::sha256_of_text(text), .link = text};
  }
  auto& machine = attempt_files_.machine;
  const bool is_untouched = found->size == was.size && found->modified_ns == was.modified_ns;
  const bool may_be_spoilt = !is_untouched && log_.unkept.contains(was.number);
  if (may_be_spoilt && (wanted.sha256.empty() ? !wanted.has_grown_before || found->size == was.size
                                              : machine.hash_start(*source, was.size) != wanted.sha256))
    return file;
  const bool is_in_place = *source == wanted.real;
  file.sha256 = wanted.sha256.empty() && (!is_in_place || wanted.needs_hash) ? machine.hash_start(*source, was.size)
                                                                             : wanted.sha256;
  const auto now = inode_at(wanted.real);
  // It was opened for rewriting, and so copied, though the job has only added to it.
  file.has_grown = is_in_place || (log_.rewritable.contains(was.number) && now && now->number == was.number &&
                                   now->size > was.size && machine.hash_start(wanted.real, was.size) == file.sha256);
  const auto copy = attempt_files_.kept_folder() / file.sha256;
  if (file.has_grown || host::stamp_of(copy)) return file;
  machine.host().make_folder(copy.parent_path());
  if (source->parent_path() == folder_ / "kept" && found->size == was.size &&
      ::link(source->c_str(), copy.c_str()) == 0) {
    host::Descriptor(copy, O_RDONLY).sync();
    return file;
  }
  const host::Path draft = copy.string() + ".part";
  machine.copy_whole(*source, draft);
  if (found->size > was.size) std::filesystem::resize_file(draft, static_cast<std::uintmax_t>(was.size));
  host::replace_file(draft, copy);
  return file;
}

void set_modified(const journal::FileRecord& file) {
  const std::array<timespec, 2> times{
      {{0, UTIME_OMIT}, {file.modified_ns / 1'000'000'000, file.modified_ns % 1'000'000'000}}};
  if (file.has_content() && file.link.empty()) ::utimensat(AT_FDCWD, file.path.c_str(), times.data(), 0);
}

bool cut_back(const AttemptFiles& attempt_files, const journal::FileRecord& earlier, bool keeps_whole) {
  const auto now = attempt_files.machine.can_track() ? host::stamp_of(earlier.path) : std::nullopt;
  if (!now || !earlier.has_content() || now->size < earlier.size ||
      (!earlier.sha256.empty() && attempt_files.machine.hash_start(earlier.path, earlier.size) != earlier.sha256))
    return false;
  if (now->size > earlier.size) {
    const auto& order = attempt_files.order;
    const auto aside = journal::Aside{order.aside_dir}.quarantined(
        order.job, attempt_files.attempt, earlier.path + (keeps_whole ? "" : ".end"), order.work_dir);
    attempt_files.machine.host().make_folder(aside.parent_path());
    const host::Descriptor from(earlier.path, O_RDONLY);
    host::Descriptor to(aside, O_WRONLY | O_CREAT | O_TRUNC, inode_at(earlier.path).value_or(Inode{}).mode & 0666U);
    ::lseek(from.get(), keeps_whole ? 0 : earlier.size, SEEK_SET);
    std::vector<char> buffer(std::size_t{1} << 20U);
    while (const auto count = from.read(buffer)) to.write({buffer.data(), count});
    to.sync();
    to.close();
    std::filesystem::resize_file(earlier.path, static_cast<std::uintmax_t>(earlier.size));
    attempt_files.say(fmt::format("cut {} back to {}, and moved the rest to {}", earlier.path,
                                  count_of(earlier.size, "byte"), aside.string()));
  }
  set_modified(earlier);
  return true;
}

}  // namespace stint::runner
