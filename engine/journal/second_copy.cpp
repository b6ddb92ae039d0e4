#include "engine/journal/second_copy.hpp"

#include <set>

namespace stint::journal {
namespace {

// By their paths in the layout. The id is last, since it makes the folder count as a copy.
std::vector<host::Path> own_files(host::Host& host, const Layout& layout) {
  const Layout relative;
  std::vector<host::Path> names{relative.frozen(), relative.decisions(), relative.control()};
  const auto revisions = relative.revision(0).parent_path();
  for (const auto& name : host.list_folder(layout.root / revisions)) names.push_back(revisions / name);
  names.push_back(relative.id());
  return names;
}

}  // namespace

bool SecondCopy::is_usable() {
  const auto id = copy_.root.empty() ? std::nullopt : host_.read_file(copy_.id());
  const auto own = id ? host_.read_file(journal_.layout.id()).value_or("") : "";
  return id && (own.empty() || own == *id);
}

void SecondCopy::copy_file(const host::Path& from, const host::Path& to) {
  if (const auto text = host_.read_file(from); text && !text->empty() && text != host_.read_file(to))
    host_.write_file(to, *text, host::Durability::synced);
}

// The segments that `other` lacks, or has in a truncated form.
std::vector<int> SecondCopy::segments_only_in(const Layout& one, const Layout& other) {
  auto numbers = Segments(host_, one).numbers();
  const auto size_in = [&](const Layout& layout, int segment) {
    return host_.stamp_of(Segments(host_, layout).records_file(segment)).value_or(host::FileStamp{}).size;
  };
  std::erase_if(numbers, [&](int segment) { return size_in(other, segment) >= size_in(one, segment); });
  return numbers;
}

// Not synced: a purge comes weeks later, and the run directory has them until then.
void SecondCopy::add_journals(const std::vector<Block>& blocks) {
  if (blocks.empty() || !is_usable()) return;
  std::string text;
  for (const auto& block : blocks) text += block.text();
  host_.write_file(recent() / host_.random_hex(14), text, host::Durability::cached);
}

void SecondCopy::update() {
  if (copy_.root.empty()) return;
  const auto& run = journal_.layout;
  if (!is_usable()) {
    std::string text;
    for (const auto& job : journal_.unpacked_jobs()) text += journal_.compact_block(job).text();
    if (!text.empty()) host_.write_file(recent() / host_.random_hex(14), text, host::Durability::synced);
  }
  for (const auto& name : own_files(host_, run)) copy_file(run.root / name, copy_.root / name);
  for (const int segment : segments_only_in(run, copy_))
    copy_file(Segments(host_, run).records_file(segment), Segments(host_, copy_).records_file(segment));
}

std::map<std::string, Block> SecondCopy::recent_blocks(const Strings& names) {
  std::map<std::string, Block> longest;
  for (const auto& name : names) {
    for (auto& block : blocks_in(host_.read_file(recent() / name).value_or(""))) {
      auto& known = longest[block.job];
      // The longer goes first, since it has dropped the scripts that are no longer needed.
      if (known.entries.size() < block.entries.size()) std::swap(known, block);
      if (!block.job.empty()) known.complete_from(block);
    }
  }
  return longest;
}

std::size_t SecondCopy::compact() {
  if (!is_usable()) return 0;
  update();
  std::size_t kept = 0;
  const auto names = host_.list_folder(recent());
  const Segments segments(host_, journal_.layout);
  std::string text;
  for (const auto& [job, block] : recent_blocks(names)) {
    if (!segments.find(job).value_or(Block{}).complete_from(block)) continue;
    text += block.text();
    ++kept;
  }
  if (!text.empty()) host_.write_file(recent() / host_.random_hex(14), text, host::Durability::synced);
  for (const auto& name : names) host_.remove_file(recent() / name);
  return kept;
}

bool SecondCopy::has_later_workflow() {
  const auto own = is_usable() ? host_.read_file(journal_.layout.frozen()) : std::nullopt;
  if (!own || own == host_.read_file(copy_.frozen())) return false;
  const auto revisions = copy_.revision(0).parent_path();
  return std::ranges::any_of(host_.list_folder(revisions),
                             [&](const std::string& name) { return host_.read_file(revisions / name) == own; });
}

void SecondCopy::restore_files() {
  if (!is_usable()) return;
  const auto& run = journal_.layout;
  const bool is_behind = has_later_workflow();
  for (const auto& name : own_files(host_, copy_)) {
    if (is_behind || host_.stamp_of(run.root / name).value_or(host::FileStamp{}).size == 0)
      copy_file(copy_.root / name, run.root / name);
  }
}

std::vector<Block> SecondCopy::missing_journals() {
  if (!is_usable()) return {};
  auto blocks = recent_blocks(host_.list_folder(recent()));
  std::set<std::string> in_lost_segments;
  for (const int segment : segments_only_in(copy_, journal_.layout)) {
    for (auto& block : Segments(host_, copy_).blocks(segment)) {
      in_lost_segments.insert(block.job);
      if (auto& known = blocks[block.job]; known.entries.size() < block.entries.size()) known = std::move(block);
    }
  }
  std::erase_if(blocks, [&](const auto& each) {
    return !in_lost_segments.contains(each.first) && !journal_.block(each.first).complete_from(each.second);
  });
  std::vector<Block> missing;
  missing.reserve(blocks.size());
  for (auto& [job, block] : blocks) missing.push_back(std::move(block));
  return missing;
}

void SecondCopy::restore_journals(const std::vector<Block>& missing) {
  const Segments own(host_, journal_.layout);
  const Segments copies(host_, copy_);
  const auto lacking = missing.empty() ? std::vector<int>{} : segments_only_in(copy_, journal_.layout);
  std::map<std::string, Strings> packed;
  for (const int segment : lacking) {
    // A backup has these jobs' first entries in their folders, where they would pass for all.
    for (auto& block : copies.blocks(segment)) {
      journal_.remove_entries(block.job, static_cast<int>(block.entries.size()));
      packed[block.job] = std::move(block.entries);
    }
    copy_file(copies.records_file(segment), own.records_file(segment));
  }
  lacking.empty() ? static_cast<void>(own.mend_indexes()) : own.renew_indexes();
  // Skip what a restored segment holds in full. Written to its folder, it would hide a later segment that is lost too.
  for (const auto& block : missing) {
    if (block.entries != packed[block.job]) journal_.put_back(block);
  }
}

}  // namespace stint::journal
