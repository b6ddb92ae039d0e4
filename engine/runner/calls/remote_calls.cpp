#include "engine/runner/calls/remote_calls.hpp"

#include "base/json.hpp"
#include "engine/journal/codec.hpp"
#include "engine/runner/files/rollback.hpp"
#include "engine/runner/files/workspace.hpp"
#include "engine/runner/slot/local_machine.hpp"
#include "engine/runner/tracking/tracking.hpp"

namespace stint::runner {
namespace {

constexpr int kCallFormat = 1;
constexpr const char* kReport = "the runner's report";

}  // namespace

void roll_back_call(const journal::Layout& layout, const std::string& order_text) {
  LocalMachine machine;
  journal::Ledger ledger(machine.host(), layout);
  const auto order = journal::decode<journal::Order>(order_text, "the order");
  const auto history = ledger.read(order.job);
  if (history.seal || history.attempts.empty() || !history.attempts.back().ending) return;
  AttemptFiles attempt_files(machine, ledger, order, history.attempts.back().number);
  if (const auto bad = prepare(attempt_files, with_last_writes(attempt_files, history)).bad; !bad.empty())
    throw Failure("{} cannot be put back", bad.front().found.path);
}

std::string survey_call(const journal::Layout& layout, const std::string& orders) {
  LocalMachine machine;
  journal::Ledger ledger(machine.host(), layout);
  auto jobs = Json::array();
  for (const auto& line : words(orders, "\n")) {
    const auto order = journal::decode<journal::Order>(line, "the order");
    AttemptFiles attempt_files(machine, ledger, order, 0);
    const Workspace workspace(attempt_files);
    const journal::Snapshot found{workspace.declared_files()};
    jobs.push_back(
        {{"files", journal::encode(found)}, {"has_all", !found.files.empty() && workspace.has_every_file()}});
  }
  return dump_document({{"jobs", std::move(jobs)}}, kCallFormat);
}

std::vector<Found> survey_of(const std::string& text) {
  const auto report = load_document(text, kCallFormat, kReport);
  std::vector<Found> found;
  for (const auto& job : report.at("jobs"))
    found.push_back(
        {journal::decode<journal::Snapshot>(job.at("files").get<std::string>(), kReport).files, job.at("has_all")});
  return found;
}

std::string defects_call(const std::string& snapshot) {
  LocalMachine machine;
  Strings defects;
  for (const auto& file : journal::decode<journal::Snapshot>(snapshot, "the request").files)
    defects.push_back(machine.defect_of(file.path, {}).value_or(""));
  return dump_document({{"defects", defects}}, kCallFormat);
}

Strings defects_of(const std::string& text) { return load_document(text, kCallFormat, kReport).at("defects"); }

std::string hash_call(const journal::Layout& layout, const std::string& snapshot) {
  LocalMachine machine;
  journal::Ledger ledger(machine.host(), layout);
  const journal::Order no_order;
  auto hashed = journal::decode<journal::Snapshot>(snapshot, "the request");
  const AttemptFiles attempt_files(machine, ledger, no_order, 0);
  for (auto& file : hashed.files) {
    const auto current = attempt_files.look_at(file.path).value_or(journal::FileRecord{.path = file.path, .size = -1});
    std::tie(file.size, file.modified_ns, file.inode, file.link) =
        std::tie(current.size, current.modified_ns, current.inode, current.link);
  }
  std::erase_if(hashed.files, [](const journal::FileRecord& file) { return !file.has_content() && file.link.empty(); });
  attempt_files.require_closed(hashed.files);
  attempt_files.hash_whole(hashed.files);
  return journal::encode(hashed);
}

std::string restore_request_text(const transfer::RestoreRequest& request) {
  auto exact = Json::array();
  for (const auto& [name, hash] : request.exact) exact.push_back(Json::array({name, hash}));
  return dump_document({{"archive", request.archive},
                        {"into", request.into},
                        {"ssh_config", request.ssh_config},
                        {"via", journal::encode(request.via)},
                        {"exact", exact}},
                       kCallFormat);
}

std::string restore_call(const std::string& text) {
  const auto json = load_document(text, kCallFormat, "the request");
  transfer::RestoreRequest request{.archive = json.at("archive"),
                                   .into = json.at("into"),
                                   .ssh_config = json.at("ssh_config"),
                                   .via = journal::decode<Via>(json.at("via").get<std::string>(), "the request")};
  for (const auto& file : json.at("exact")) request.exact[file.at(0)] = file.at(1);
  const auto report = transfer::restore(request);
  return dump_document(
      {{"files", report.files}, {"bytes", report.bytes}, {"present", report.present}, {"notices", report.notices}},
      kCallFormat);
}

transfer::RestoreReport restore_report_of(const std::string& text) {
  const auto json = load_document(text, kCallFormat, kReport);
  return {.files = json.at("files"),
          .bytes = json.at("bytes"),
          .present = json.at("present"),
          .notices = json.at("notices")};
}

}  // namespace stint::runner
