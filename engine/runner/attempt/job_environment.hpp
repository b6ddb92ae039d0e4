#pragma once

#include "engine/runner/files/attempt_files.hpp"

namespace stint::runner {

// What an attempt's JobSetup makes of the user's commands.
class JobEnvironment {
 public:
  JobEnvironment(const AttemptFiles& attempt_files, std::string slot_token, bool is_in_slurm);

  void add_to_task_prolog(std::string lines) { more_prolog_ = std::move(lines); }
  // Makes what the script needs: striped folders, the node's scratch folder, and helpers for its ranks.
  void prepare() const;
  // After a rollback on NFS, another node would reach a file in quarantine under its old name.
  void renew_other_nodes() const;
  // The command with the modules loaded and the variables set.
  [[nodiscard]] Strings in_environment(Strings argv) const;
  // The same, under the profiler too.
  [[nodiscard]] Strings for_script(Strings argv) const;
  // Why the environment could not be made, if that is how a command ended.
  [[nodiscard]] std::optional<std::string> problem(int status) const;
  // A glob with the node's own $NAME and ${NAME} filled in.
  [[nodiscard]] std::string with_variables(const std::string& glob) const;

  // A command that puts all nodes' scratch folders in one tar, and leaves them as they are.
  [[nodiscard]] Strings save_scratch() const;
  // Saves and removes the scratch folders. In a slot that is ending, Slurm starts no step, so only this node's is
  // reached.
  void bring_scratch_back(bool is_ending) const;

 private:
  [[nodiscard]] std::string file(std::string_view kind) const;
  [[nodiscard]] std::string extra(std::string_view name) const;
  [[nodiscard]] std::string task_prolog() const;
  [[nodiscard]] std::string prelude() const;
  [[nodiscard]] std::string profiling() const;
  [[nodiscard]] Strings scratch_command(std::string_view reach, std::string_view afterwards) const;
  void set_stripes() const;

  const AttemptFiles& attempt_files_;
  const JobSetup& setup_;
  std::string token_;
  bool is_in_slurm_;
  std::string more_prolog_;
  std::string scratch_;  // Empty without LOCAL_SCRATCH.
};

}  // namespace stint::runner
