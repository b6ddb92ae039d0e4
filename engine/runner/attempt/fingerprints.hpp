#pragma once

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// One run of SEAL.FINGERPRINT over a job's files.
class Fingerprints {
 public:
  // Writes the list that the script reads.
  Fingerprints(const AttemptFiles& attempt_files, Files files);

  // For bash, with its arguments.
  [[nodiscard]] std::string script() const;
  [[nodiscard]] Strings arguments() const { return {list_, prints_}; }
  // After the script: the files, with the hash of what it printed for each in the place of the file's own.
  Files take();

 private:
  const AttemptFiles& attempt_files_;
  Files files_;
  host::Path list_;
  host::Path prints_;
};

}  // namespace stint::runner
