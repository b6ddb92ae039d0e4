#include "engine/journal/audit.hpp"

#include "base/json.hpp"
#include "engine/journal/codec.hpp"

namespace stint::journal {
namespace {

constexpr int kAuditFormat = 1;

}  // namespace

std::vector<FileRecord> as_they_are(host::Host& host, std::vector<FileRecord> files) {
  for (auto& file : files) {
    const auto stamp = host.stamp_of(file.path).value_or(host::FileStamp{.size = -1});
    file = {.size = stamp.size, .modified_ns = stamp.modified_ns};
  }
  return files;
}

std::string audit_text(const Audit& audit) {
  Json json{{"files", encode(Snapshot{audit.files})}, {"is_quick", audit.is_quick}};
  if (audit.archive) json["archive"] = encode(*audit.archive);
  return dump_document(json, kAuditFormat);
}

Audit audit_in(const std::string& text) {
  constexpr const char* kWhat = "the request";
  const auto json = load_document(text, kAuditFormat, kWhat);
  Audit audit{.files = decode<Snapshot>(json.at("files").get<std::string>(), kWhat).files,
              .is_quick = json.at("is_quick")};
  if (json.contains("archive")) audit.archive = decode<Purged>(json.at("archive").get<std::string>(), kWhat);
  return audit;
}

std::string faults_text(const Strings& faults) { return dump_document({{"faults", faults}}, kAuditFormat); }

Strings faults_in(const std::string& text) {
  return load_document(text, kAuditFormat, "the runner's report").at("faults");
}

}  // namespace stint::journal
