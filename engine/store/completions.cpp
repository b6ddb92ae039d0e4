#include "engine/store/completions.hpp"

#include "base/text.hpp"

namespace stint::store {
namespace {

// A block is a fact, with a letter from 'a' to 'p' for each four jobs.
constexpr std::size_t kBlock = 1024;

}  // namespace

bool Completions::read(Store& store) {
  if (store.fact("completions") != key_) return false;
  std::int64_t count = 0;
  for (const auto& [block, letters] : store.facts_starting("completions:")) {
    auto job = static_cast<std::size_t>(parse_integer(block).value_or(0)) * kBlock;
    for (const char letter : letters) {
      for (unsigned bit = 0; bit < 4 && job < flags_.size(); ++bit, ++job) {
        if ((static_cast<unsigned>(letter - 'a') >> bit & 1U) == 0) continue;
        flags_[job] = true;
        ++count;
      }
    }
  }
  return count == parse_integer(store.fact("count:completed")).value_or(0);
}

std::vector<JobRow> Completions::load(Store& store,
                                      const std::function<std::optional<std::size_t>(const std::string&)>& number_of) {
  std::vector<JobRow> others;
  store.read_together([&] {
    is_stored_ = read(store);
    if (is_stored_) return store.for_each_unfinished_job([&](const JobRow& row) { others.push_back(row); });
    flags_.assign(flags_.size(), false);
    store.for_each_job([&](const JobRow& row) {
      const auto job = row.state == "completed" ? number_of(row.name) : std::nullopt;
      job ? set(*job, true) : others.push_back(row);
    });
  });
  return others;
}

void Completions::set(std::size_t job, bool is_completed) {
  if (flags_[job] == is_completed) return;
  flags_[job] = is_completed;
  changed_blocks_.insert(job / kBlock);
}

void Completions::save(Store& store) {
  if (!std::exchange(is_stored_, true)) {
    for (const auto& [block, letters] : store.facts_starting("completions:"))
      store.put_fact("completions:" + block, "");
    store.put_fact("completions", key_);
  }
  for (const auto block : std::exchange(changed_blocks_, {})) {
    std::string letters(kBlock / 4, 'a');
    for (std::size_t at = 0; at < kBlock && block * kBlock + at < flags_.size(); ++at) {
      if (flags_[block * kBlock + at]) letters[at / 4] = static_cast<char>(letters[at / 4] + (1 << at % 4));
    }
    store.put_fact(fmt::format("completions:{}", block), letters);
  }
}

}  // namespace stint::store
