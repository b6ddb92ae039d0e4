#include "engine/runner/errands.hpp"

#include "engine/records/codec.hpp"
#include "engine/runner/local_site.hpp"
#include "engine/runner/rollback.hpp"
#include "support/json.hpp"

namespace stint::runner {
namespace {

constexpr int kErrandFormat = 1;

}  // namespace

void roll_back_errand(const records::Layout& layout, const std::string& order_text) {
  LocalSite site;
  records::Ledger ledger(site.host(), layout);
  const auto order = records::decode<records::Order>(order_text, "the order");
  const auto history = ledger.history(order.job);
  if (history.seal || history.attempts.empty() || !history.attempts.back().ending) return;
  Keeper keeper(site, ledger, order, history.attempts.back().number);
  if (const auto bad = prepare(keeper, history).bad; !bad.empty())
    throw Failure("{} cannot be put back", bad.front().found.path);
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
  const auto json = load_document(text, kErrandFormat, "the runner's report");
  return {.files = json.at("files"),
          .bytes = json.at("bytes"),
          .present = json.at("present"),
          .notices = json.at("notices")};
}

}  // namespace stint::runner
