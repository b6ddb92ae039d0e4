#include "engine/runner/errands.hpp"

#include "engine/records/codec.hpp"
#include "engine/runner/local_site.hpp"
#include "engine/runner/rollback.hpp"
#include "engine/runner/workspace.hpp"
#include "support/json.hpp"

namespace stint::runner {
namespace {

constexpr int kErrandFormat = 1;
constexpr const char* kReport = "the runner's report";

}  // namespace

void roll_back_errand(const records::Layout& layout, const std::string& order_text) {
  LocalSite site;
  records::Ledger ledger(site.host(), layout);
  const auto order = records::decode<records::Order>(order_text, "the order");
  const auto history = ledger.read(order.job);
  if (history.seal || history.attempts.empty() || !history.attempts.back().ending) return;
  Keeper keeper(site, ledger, order, history.attempts.back().number);
  if (const auto bad = prepare(keeper, history).bad; !bad.empty())
    throw Failure("{} cannot be put back", bad.front().found.path);
}

std::string survey_errand(const records::Layout& layout, const std::string& orders) {
  LocalSite site;
  records::Ledger ledger(site.host(), layout);
  auto jobs = Json::array();
  for (const auto& line : words(orders, "\n")) {
    const auto order = records::decode<records::Order>(line, "the order");
    Keeper keeper(site, ledger, order, 0);
    const Workspace workspace(keeper);
    const records::Snapshot found{workspace.declared_files()};
    jobs.push_back(
        {{"files", records::encode(found)}, {"has_all", !found.files.empty() && workspace.has_every_file()}});
  }
  return dump_document({{"jobs", std::move(jobs)}}, kErrandFormat);
}

std::vector<Found> survey_of(const std::string& text) {
  const auto report = load_document(text, kErrandFormat, kReport);
  std::vector<Found> found;
  for (const auto& job : report.at("jobs"))
    found.push_back(
        {records::decode<records::Snapshot>(job.at("files").get<std::string>(), kReport).files, job.at("has_all")});
  return found;
}

std::string defects_errand(const std::string& snapshot) {
  LocalSite site;
  Strings defects;
  for (const auto& file : records::decode<records::Snapshot>(snapshot, "the request").files)
    defects.push_back(site.defect_of(file.path, {}).value_or(""));
  return dump_document({{"defects", defects}}, kErrandFormat);
}

Strings defects_of(const std::string& text) { return load_document(text, kErrandFormat, kReport).at("defects"); }

std::string hash_errand(const records::Layout& layout, const std::string& snapshot) {
  LocalSite site;
  records::Ledger ledger(site.host(), layout);
  const records::Order no_order;
  auto hashed = records::decode<records::Snapshot>(snapshot, "the request");
  const Keeper keeper(site, ledger, no_order, 0);
  for (auto& file : hashed.files) {
    const auto current = keeper.look_at(file.path).value_or(records::FileRecord{.path = file.path, .size = -1});
    std::tie(file.size, file.modified_ns, file.inode, file.link) =
        std::tie(current.size, current.modified_ns, current.inode, current.link);
  }
  std::erase_if(hashed.files, [](const records::FileRecord& file) { return !file.has_content() && file.link.empty(); });
  keeper.require_closed(hashed.files);
  keeper.hash_whole(hashed.files);
  return records::encode(hashed);
}

std::string restore_request_text(const transfer::RestoreRequest& request) {
  auto exact = Json::array();
  for (const auto& [name, hash] : request.exact) exact.push_back(Json::array({name, hash}));
  return dump_document(
      {{"archive", request.archive}, {"into", request.into}, {"ssh_config", request.ssh_config}, {"exact", exact}},
      kErrandFormat);
}

std::string restore_errand(const std::string& text) {
  const auto json = load_document(text, kErrandFormat, "the request");
  transfer::RestoreRequest request{
      .archive = json.at("archive"), .into = json.at("into"), .ssh_config = json.at("ssh_config")};
  for (const auto& file : json.at("exact")) request.exact[file.at(0)] = file.at(1);
  const auto report = transfer::restore(request);
  return dump_document(
      {{"files", report.files}, {"bytes", report.bytes}, {"present", report.present}, {"notices", report.notices}},
      kErrandFormat);
}

transfer::RestoreReport restore_report_of(const std::string& text) {
  const auto json = load_document(text, kErrandFormat, kReport);
  return {.files = json.at("files"),
          .bytes = json.at("bytes"),
          .present = json.at("present"),
          .notices = json.at("notices")};
}

}  // namespace stint::runner
