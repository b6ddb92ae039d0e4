#include "engine/upgrade/old_records.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "engine/journal/ledger.hpp"
#include "engine/upgrade/old_job.hpp"
#include "host/descriptor.hpp"
#include "slurm_adapter/client.hpp"

namespace stint::upgrade {
namespace {

namespace fs = std::filesystem;

constexpr int kNewFormat = 2;
constexpr int kReportFormat = 1;

host::Path half_way_mark(const journal::Layout& layout) { return layout.root / "upgrading"; }

bool is_at_work(const OldJob::OpenAttempt& attempt) {
  host::LocalHost host;
  const auto entries = attempt.slurm_id.empty() ? std::nullopt : slurm::Client(host).look_up(attempt.slurm_id);
  if (!entries) return attempt.has_fresh_heartbeat;
  return std::ranges::any_of(*entries, [&](const slurm::QueueEntry& entry) {
    return entry.name.ends_with(attempt.slot) && entry.phase != slurm::Phase::pending && !slurm::has_ended(entry.phase);
  });
}

Strings running_jobs(const journal::Layout& layout, Strings jobs) {
  std::erase_if(jobs, [&](const std::string& job) {
    const auto attempt = OldJob(layout.job(job)).open_attempt();
    return !attempt || !is_at_work(*attempt);
  });
  return jobs;
}

journal::Control control_in(const journal::Layout& layout) {
  const auto text = host::read_file(layout.decisions());
  const auto old = text ? load_document(*text, kNewFormat, layout.decisions().string()) : Json::object();
  if (!old.value("is_stopped", false)) return {};
  return {.mode = old.value("keeps_queued", false) ? journal::Mode::tending : journal::Mode::stopped};
}

}  // namespace

bool is_needed(const journal::Layout& layout) {
  if (fs::exists(half_way_mark(layout))) return true;
  const auto frozen = fs::exists(layout.control()) ? std::nullopt : host::read_file(layout.frozen());
  return frozen && load_document(*frozen, kNewFormat, layout.frozen().string()).at("format") < kNewFormat;
}

void begin(const journal::Layout& layout) {
  host::write_file(half_way_mark(layout), "");
  auto frozen = load_document(host::read_file(layout.frozen()).value_or(""), kNewFormat, layout.frozen().string());
  const auto time = fs::last_write_time(layout.frozen());  // A reload tells edits of the project by it.
  host::write_file(layout.frozen(), dump_document(std::move(frozen), kNewFormat));
  fs::last_write_time(layout.frozen(), time);
}

void finish(const journal::Layout& layout) { host::remove_file(half_way_mark(layout)); }

std::string look_for_slots(const journal::Layout& layout) {
  host::LocalHost host;
  auto busy = host::find_program("squeue") ? slurm::Client(host).jobs_started_in(layout.root / "slots") : Strings{};
  if (busy.empty()) busy = running_jobs(layout, journal::Journal(host, layout).jobs_with_folders());
  return dump_document({{"busy", busy}}, kReportFormat);
}

// The control record says that all journals are written, so the old files go only after it.
std::string convert_records(const journal::Layout& layout) {
  host::LocalHost host;
  journal::Ledger ledger(host, layout);
  const auto jobs = ledger.jobs_with_folders();
  if (!fs::exists(layout.control())) {
    // All orders first: the old runner reads its order again after its claim, so one of us sees the other.
    for (const auto& job : jobs) OldJob(layout.job(job)).hold_order();
    if (const auto busy = running_jobs(layout, jobs); !busy.empty())
      return dump_document({{"busy", busy}}, kReportFormat);
    for (const auto& job : jobs) {
      int number = 0;
      for (const auto& entry : OldJob(layout.job(job)).entries())
        host::write_file(layout.entry(job, ++number), ledger.text_of(entry), host::Durability::cached);
    }
    if (const host::Descriptor folder(layout.root, O_RDONLY); ::syncfs(folder.get()) != 0)
      host::throw_errno("sync", layout.root);
    ledger.put_control(control_in(layout));
  }
  std::string journals;
  for (const auto& job : jobs) {
    OldJob(layout.job(job)).remove_records();
    if (!fs::exists(layout.frozen())) journals += ledger.compact_block(job).text();  // The mirror needs them.
  }
  fs::remove_all(layout.root / "redone");
  return dump_document({{"journals", journals}}, kReportFormat);
}

Report read_report(const std::string& text) {
  const auto report = load_document(text, kReportFormat, "the runner's report");
  return {report.value("busy", Strings{}), journal::blocks_in(report.value("journals", ""))};
}

void replace_mirror(const journal::Layout& layout, const std::vector<journal::Block>& journals) {
  host::LocalHost host;
  journal::Journal journal(host, layout);
  for (const auto& block : journals) {
    const OldJob old(layout.job(block.job));
    // After a purge there, the mirror has the only seal. It is converted with this machine's own jobs.
    if (const auto far = journal.fold_block(block); !far.seal && !far.withdrawal && fold(old.entries()).seal) continue;
    old.remove_records();
    journal.put_back(block);
  }
}

}  // namespace stint::upgrade
