#include "engine/plan/breaker.hpp"

#include <algorithm>

namespace stint::plan {

std::vector<JobId> Breaker::note_failure(std::size_t section, JobId job, const std::string& way, Time now) {
  auto& watch = sections_[section];
  std::vector<JobId> jobs{job};
  if (!watch.is_open) {
    auto& alike = watch.failures[way];
    std::erase_if(alike, [&](const auto& failure) { return failure.first == job || now - failure.second > kWindow; });
    for (const auto& [other, when] : alike) jobs.push_back(other);
    alike[job] = now;
    if (jobs.size() < kJobs) return {};
    watch = {.is_open = true, .next_probe = now + first_pause_};
  }
  watch.held.insert(jobs.begin(), jobs.end());
  return jobs;
}

std::vector<JobId> Breaker::note_success(std::size_t section) {
  const auto watch = sections_.extract(section);
  if (!watch) return {};
  return {watch.mapped().held.begin(), watch.mapped().held.end()};
}

std::vector<JobId> Breaker::take_probes(Time now) {
  std::vector<JobId> probes;
  for (auto& [section, watch] : sections_) {
    if (!watch.will_probe() || now < watch.next_probe) continue;
    probes.push_back(watch.held.extract(watch.held.begin()).value());
    watch.next_probe = now + first_pause_ * (Time{1} << ++watch.probes);
  }
  return probes;
}

bool Breaker::holds(std::size_t section, JobId job) const {
  const auto watch = sections_.find(section);
  return watch != sections_.end() && watch->second.held.contains(job);
}

void Breaker::forget(std::size_t section, JobId job) {
  if (const auto watch = sections_.find(section); watch != sections_.end()) watch->second.held.erase(job);
}

std::string Breaker::save() const {
  std::string text;
  for (const auto& [section, watch] : sections_) {
    if (watch.is_open) text += fmt::format("open {} {} {}\n", section, watch.probes, watch.next_probe);
    for (const JobId job : watch.held) text += fmt::format("held {} {} 0\n", section, job);
    for (const auto& [way, jobs] : watch.failures) {
      for (const auto& [job, when] : jobs) text += fmt::format("{} {} {} {}\n", way, section, job, when);
    }
  }
  return text;
}

void Breaker::load(std::string_view saved) {
  for (const auto& line : words(saved, "\n")) {
    const auto fields = words(line);
    const auto number = [&](std::size_t field) { return parse_integer(fields.at(field)).value_or(0); };
    auto& watch = sections_[static_cast<std::size_t>(number(1))];
    if (fields[0] == "open") {
      watch.is_open = true;
      watch.probes = static_cast<int>(number(2));
      watch.next_probe = number(3);
    } else if (fields[0] == "held") {
      watch.held.insert(static_cast<JobId>(number(2)));
    } else {
      watch.failures[fields[0]][static_cast<JobId>(number(2))] = number(3);
    }
  }
}

bool Breaker::will_probe() const {
  return std::ranges::any_of(sections_, [](const auto& entry) { return entry.second.will_probe(); });
}

}  // namespace stint::plan
