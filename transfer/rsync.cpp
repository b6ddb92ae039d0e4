#include "transfer/rsync.hpp"

#include "host/command.hpp"
#include "support/error.hpp"

namespace stint::transfer {

void rsync(const host::Path& from, const host::Path& to, const Strings& names, const std::string& bandwidth) {
  // A local copy resumes only with --no-whole-file.
  host::Command command{.argv = {"rsync", "--links", "--perms", "--times", "--sparse", "--no-whole-file",
                                 "--partial-dir=.stint-partial", "--from0", "--files-from=-"},
                        .deadline = std::nullopt};
  if (!bandwidth.empty()) command.argv.push_back("--bwlimit=" + bandwidth + (is_digits(bandwidth) ? "B" : ""));
  command.argv.insert(command.argv.end(), {(from / "").string(), (to / "").string()});
  // Without the ./ rsync drops a name that starts with # or ; as a comment.
  for (const auto& name : names) command.input.append("./").append(name).push_back('\0');
  const auto result = host::run_command(command);
  if (!result.ok())
    throw Failure("rsync ended with status {}, and nothing was purged: {}", result.status, trim(result.err));
}

}  // namespace stint::transfer
