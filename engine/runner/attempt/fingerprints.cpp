#include "engine/runner/attempt/fingerprints.hpp"

#include <fmt/core.h>

#include "transfer/sha256.hpp"

namespace stint::runner {

Fingerprints::Fingerprints(const AttemptFiles& attempt_files, Files files)
    : attempt_files_(attempt_files),
      files_(std::move(files)),
      list_(attempt_files.ledger.layout.helper(attempt_files.order.job, attempt_files.attempt, "files")),
      prints_(attempt_files.ledger.layout.helper(attempt_files.order.job, attempt_files.attempt, "fingerprints")) {
  std::string paths;
  for (const auto& file : files_) paths += file.has_content() ? file.path + '\0' : "";
  attempt_files.machine.host().write_file(list_, paths, host::Durability::cached);
}

std::string Fingerprints::script() const {
  return fmt::format(R"sh(stint_fingerprint() {{
{}
}}
set +e
while IFS= read -rd '' file; do
  print=$( (set -e; stint_fingerprint "$file") </dev/null | sha256sum)
  if (($? != 0)); then print=none; echo "stint: FINGERPRINT failed on $file, so its hash counts" >&2; fi
  echo "$print"
done <"$1" >"$2")sh",
                     attempt_files_.order.files.fingerprint);
}

Files Fingerprints::take() {
  auto& host = attempt_files_.machine.host();
  const auto lines = words(host.read_file(prints_).value_or(""), "\n");
  host.remove_file(list_);
  std::size_t next = 0;
  for (auto& file : files_) {
    if (!file.has_content()) continue;
    if (next == lines.size()) throw InvalidOutput("FINGERPRINT gave no answer for " + file.path);
    // Empty output would give all versions one fingerprint, so the file's own hash stays.
    if (auto print = lines[next++].substr(0, file.sha256.size());
        print != "none" && print != transfer::sha256_of_text(""))
      file.sha256 = std::move(print);
  }
  return std::move(files_);
}

}  // namespace stint::runner
