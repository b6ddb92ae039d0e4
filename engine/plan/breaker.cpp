#include "engine/plan/breaker.hpp"

#include <algorithm>

namespace stint::plan {

std::vector<JobId> Breaker::note_failure(std::size_t section, JobId job, const std::string& way, Time now) {
  auto& watch = sections_[section];
  auto& alike = watch.failures[way];
  alike[job] = now;
  std::erase_if(alike, [&](const auto& failure) { return now - failure.second > kWindow; });
  if (!watch.is_open && alike.size() < kJobs) return {};
  std::vector<JobId> jobs{job};
  if (!std::exchange(watch.is_open, true)) {
    for (const auto& [other, when] : alike) {
      if (other != job) jobs.push_back(other);
    }
    watch.next_probe = now + first_pause_;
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

bool Breaker::will_probe() const {
  return std::ranges::any_of(sections_, [](const auto& entry) { return entry.second.will_probe(); });
}

}  // namespace stint::plan
